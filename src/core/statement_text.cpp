#include "colocate/core/statement_text.hpp"

#include <algorithm>
#include <charconv>

namespace colocate::core {
namespace {

constexpr std::string_view kSpace = " \t\n\r\f\v";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
bool is_letter(char c) { return (lower(c) >= 'a' && lower(c) <= 'z') || c == '_' || (c & 0x80) != 0; }

enum class Kind { space, literal, parameter, other };

struct Lexeme {
  Kind kind;
  size_t length;
};

template <class Test>
size_t skip_while(std::string_view text, size_t at, Test test) {
  while (at < text.size() && test(text[at])) ++at;
  return at;
}

size_t skip_quoted(std::string_view text, size_t at, bool backslashes) {
  const char quote = text[at];
  for (++at; at < text.size(); ++at) {
    const bool doubled = text[at] == quote && at + 1 < text.size() && text[at + 1] == quote;
    if (doubled || (backslashes && text[at] == '\\')) {
      ++at;
    } else if (text[at] == quote) {
      return at + 1;
    }
  }
  return text.size();
}

size_t skip_block_comment(std::string_view text) {
  size_t at = 2;
  for (int depth = 1; depth > 0 && at < text.size();) {
    const std::string_view pair = text.substr(at, 2);
    const int change = pair == "/*" ? 1 : pair == "*/" ? -1 : 0;
    depth += change;
    at += change == 0 ? 1 : 2;
  }
  return at;
}

size_t skip_number(std::string_view text) {
  size_t at = 1;
  while (at < text.size() && (is_digit(text[at]) || is_letter(text[at]) || text[at] == '.' ||
                              ((text[at] == '+' || text[at] == '-') && lower(text[at - 1]) == 'e'))) {
    ++at;
  }
  return at;
}

Lexeme after_dollar(std::string_view text) {
  if (const size_t end = skip_while(text, 1, is_digit); end > 1) return {Kind::parameter, end};
  const size_t end = skip_while(text, 1, [](char c) { return is_letter(c) || is_digit(c); });
  if (end == text.size() || text[end] != '$') return {Kind::other, 1};
  const size_t close = text.find(text.substr(0, end + 1), end + 1);
  return {Kind::literal, close == std::string_view::npos ? text.size() : close + end + 1};
}

Lexeme first_lexeme(std::string_view text) {
  const char first = lower(text[0]);
  const char second = text.size() > 1 ? text[1] : '\0';
  if (first == ' ' || (first >= '\t' && first <= '\r')) return {Kind::space, 1};
  if (first == '-' && second == '-') return {Kind::space, std::min(text.find_first_of("\r\n"), text.size())};
  if (first == '/' && second == '*') return {Kind::space, skip_block_comment(text)};
  if (first == '"') return {Kind::other, skip_quoted(text, 0, false)};
  if (first == '\'') return {Kind::literal, skip_quoted(text, 0, false)};
  if (second == '\'' && std::string_view("ebxn").find(first) != std::string_view::npos) {
    return {Kind::literal, skip_quoted(text, 1, first == 'e')};
  }
  if (first == '$') return after_dollar(text);
  if (is_digit(first) || (first == '.' && is_digit(second))) return {Kind::literal, skip_number(text)};
  if (!is_letter(first)) return {Kind::other, 1};
  return {Kind::other, skip_while(text, 1, [](char c) { return is_letter(c) || is_digit(c) || c == '$'; })};
}

template <class Visit>
void for_each_lexeme(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const Lexeme lexeme = first_lexeme(text);
    visit(lexeme.kind, text.substr(0, lexeme.length));
    text.remove_prefix(lexeme.length);
  }
}

}  // namespace

std::string mask_literals(std::string_view sql) {
  uint64_t parameters = 0;
  for_each_lexeme(sql, [&](Kind kind, std::string_view text) {
    uint32_t number = 0;
    if (kind == Kind::parameter) std::from_chars(text.data() + 1, text.data() + text.size(), number);
    parameters = std::max<uint64_t>(parameters, number);
  });
  std::string masked;
  for_each_lexeme(sql, [&](Kind kind, std::string_view text) {
    if (kind == Kind::literal) {
      masked.append("$").append(std::to_string(++parameters));
    } else if (kind != Kind::space) {
      masked += text;
    } else if (!masked.empty() && masked.back() != ' ') {
      masked += ' ';
    }
  });
  masked.erase(masked.find_last_not_of(" ;") + 1);
  return masked;
}

uint64_t shape_of(std::string_view sql) {
  uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for_each_lexeme(sql, [&](Kind kind, std::string_view text) {
    if (kind == Kind::space || text == ";") return;
    for (const char c : kind == Kind::other ? text : "$")
      hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001B3;
  });
  return hash | 1;
}

std::string repair_parameter(std::string_view sql, size_t offset) {
  if (offset >= sql.size() || first_lexeme(sql.substr(offset)).kind != Kind::parameter) return {};
  const std::string parameter(sql.substr(offset, first_lexeme(sql.substr(offset)).length));
  std::string after(sql.substr(offset + parameter.size()));
  std::string before(sql.substr(0, offset));
  before.erase(before.find_last_not_of(kSpace) + 1);
  if (before.ends_with('(')) return before + "epoch" + after;  // the field of extract

  std::string lowered = before;
  std::transform(lowered.begin(), lowered.end(), lowered.begin(), lower);
  // Only a literal takes interval's fields, and which value it has does not matter here.
  if (lowered.ends_with("interval")) return before + " '1'" + after;
  size_t start = before.size();
  for (std::string_view tail : {" with time zone", " without time zone", " precision", " varying"}) {
    if (lowered.ends_with(tail)) start -= tail.size();
  }
  while (start > 0 && (is_letter(before[start - 1]) || is_digit(before[start - 1]))) --start;
  if (start == before.size()) return {};
  return before.substr(0, start) + parameter + "::" + before.substr(start) + after;
}

}  // namespace colocate::core
