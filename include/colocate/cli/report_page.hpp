// The fixed parts of the page that `colocate report` writes. It loads nothing from elsewhere.
#pragma once

namespace colocate::cli {

inline constexpr char kReportHead[] = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>colocate report</title><link rel="icon" href="data:,">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2933; max-width: 1134px; margin: 24px auto; padding: 0 20px }
h1 { font-size: 24px; margin: 0 } h2 { font-size: 17px; margin: 24px 0 6px }
p { margin: 4px 0 } .note { color: #5f6b7a; font-size: 13px; margin-bottom: 10px }
.scroll { overflow-x: auto } svg { min-width: 900px; display: block }
.home { --colour: #6b7785 } .reference { --colour: #8a7a3b }
.g0 { --colour: #b23a8f } .g1 { --colour: #2563b8 } .g2 { --colour: #178a5b } .g3 { --colour: #7a4cc9 }
.g4 { --colour: #0e8a9c } .g5 { --colour: #b8611a } .g6 { --colour: #5b7f13 } .g7 { --colour: #43489c }
.panel rect { fill: var(--colour); fill-opacity: .07; stroke: var(--colour); stroke-opacity: .35 }
.panel text { fill: var(--colour); font-size: 12px; font-weight: 600 }
.table rect { fill: #fff; stroke: var(--colour); stroke-width: 1.5 }
.table text { text-anchor: middle; font-size: 12px; fill: #1f2933; cursor: default }
.link { fill: none; stroke: #52606d; stroke-width: 1.3 }
.crossing { stroke: #d1342b; stroke-dasharray: 6 4; stroke-width: 1.6 }
.dense .colocated { opacity: .3 } .focus .link { opacity: .06 } .focus .link.lit { opacity: 1; stroke-width: 2 }
.error { --severity: #d1342b } .warning { --severity: #b97607 } .info { --severity: #2563b8 }
circle { fill: var(--severity); stroke: #fff }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: 4px 14px 4px 0; border-bottom: 1px solid #e4e7eb; white-space: nowrap }
th { font-size: 13px; color: #5f6b7a }
.bar { display: inline-block; width: 110px; height: 9px; background: #e4e7eb; margin-right: 8px }
.bar span { display: block; height: 100%; background: #2563b8 }
summary { cursor: pointer; padding: 4px 0 } summary b { color: var(--severity) }
.finding { border-left: 3px solid var(--severity); padding: 0 12px; margin: 8px 0 12px; overflow-wrap: anywhere }
pre { background: #f5f7fa; padding: 8px 10px; margin: 4px 0; font-size: 13px; white-space: pre-wrap }
</style></head><body>
)";

inline constexpr char kReportTail[] = R"(<script>
for (const table of document.querySelectorAll('.table')) {
  const light = on => {
    table.ownerSVGElement.classList.toggle('focus', on);
    const id = table.dataset.id;
    for (const link of document.querySelectorAll(`[data-child="${id}"], [data-parent="${id}"]`))
      link.classList.toggle('lit', on);
  };
  table.onmouseenter = () => light(true);
  table.onmouseleave = () => light(false);
}
</script></body></html>
)";

}  // namespace colocate::cli
