#include "colocate/executor/exchange_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "colocate/remote/frame.hpp"
#include "colocate/remote/served_transaction.hpp"

namespace colocate::executor {
namespace {

struct OpenFile {
  ExchangeId exchange;
  SubTransactionId creator;
  File file;
};

using OpenFiles = pg::Vector<OpenFile>;

OpenFiles& open_files();

// A node that fails rolls back at once, while others may still be pulling its files. Their errors would hide
// its own, so the files stay under a second name until the coordinator has heard.
std::vector<std::string> leftovers;

const char* leftover_name(const char* path) { return psprintf("%s.left", path); }

void delete_leftovers() {
  for (const std::string& path : leftovers) unlink(path.c_str());
  leftovers.clear();
}

void leave_over(File file) {
  [[maybe_unused]] static const bool registered =
      (on_proc_exit([](int, Datum) { delete_leftovers(); }, 0), true);
  remote::served::when_failure_is_known = delete_leftovers;
  const std::string& name = leftovers.emplace_back(leftover_name(FilePathName(file)));
  if (link(FilePathName(file), name.c_str()) != 0) leftovers.pop_back();
}

// Closing a temporary file deletes it.
template <class Test>
void close_files(Test&& test) {
  OpenFiles& files = open_files();
  for (size_t i = files.size(); i-- > 0;) {
    if (!test(files[i])) continue;
    const File file = files[i].file;
    files.erase(files.begin() + static_cast<ptrdiff_t>(i));
    if (remote::served::failing) leave_over(file);
    FileClose(file);
  }
}

OpenFiles& open_files() {
  static OpenFiles* const files = [] {
    RegisterXactCallback([](XactEvent, void*) { close_files([](const OpenFile&) { return true; }); },
                         nullptr);
    RegisterSubXactCallback(
        [](SubXactEvent event, SubTransactionId ending, SubTransactionId, void*) {
          if (event != SUBXACT_EVENT_ABORT_SUB) return;
          close_files([&](const OpenFile& file) { return file.creator >= ending; });
        },
        nullptr);
    return pg::in_context(TopMemoryContext, [] { return pg::make<OpenFiles>(); });
  }();
  return *files;
}

template <class T>
T random_bits() {
  T bits;
  if (!pg_strong_random(&bits, sizeof(bits))) elog(ERROR, "could not generate a random value");
  return bits;
}

using remote::bytes_of;

// Reads the file of a ticket that this node issued, a frame at a time.
class FileReader {
 public:
  explicit FileReader(remote::Reader ticket) {
    ticket.get<NodeId>();
    const auto secret = ticket.get<Digest>();
    path_ = ticket.get_text();
    descriptor_ = OpenTransientFile(path_, O_RDONLY | PG_BINARY);
    if (descriptor_ < 0) descriptor_ = OpenTransientFile(leftover_name(path_), O_RDONLY | PG_BINARY);
    if (descriptor_ < 0) fail();
    if (!read(sizeof(secret)) || buffer_.view() != bytes_of(secret)) remote::Reader::malformed();
  }

  // Closes the file at its end.
  std::optional<std::string_view> next() {
    CHECK_FOR_INTERRUPTS();
    buffer_.clear();
    if (!read(sizeof(FrameHeader))) {
      CloseTransientFile(descriptor_);
      return std::nullopt;
    }
    if (!read(MAXALIGN(remote::Reader(buffer_.view()).get<FrameHeader>().size))) remote::Reader::malformed();
    return buffer_.view();
  }

 private:
  bool read(size_t size) {
    const ssize_t got = ::read(descriptor_, buffer_.extend(size), size);
    if (got < 0) fail();
    return static_cast<size_t>(got) == size;
  }

  void fail() const {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not read exchange file \"%s\": %m", path_));
  }

  const char* path_;
  int descriptor_;
  remote::Writer buffer_;
};

template <class Consume>
void read_files(remote::Reader tickets, Consume&& consume) {
  while (!tickets.empty()) {
    FileReader file{remote::Reader(tickets.get_bytes())};
    while (const auto frames = file.next()) consume(*frames);
  }
}

void serve_files(remote::Request& request) {
  read_files(request.body, [&](std::string_view frames) { request.reply(frames); });
}

void serve_release(remote::Request& request) {
  const auto exchange = request.body.get<ExchangeId>();
  close_files([&](const OpenFile& file) { return file.exchange == exchange; });
}

const remote::Service kPull("pull exchange files", serve_files);
const remote::Service kRelease("release exchange", serve_release);

}  // namespace

ExchangeId new_exchange_id() { return random_bits<ExchangeId>(); }

ExchangeFile::ExchangeFile(ExchangeId exchange) : secret_(random_bits<Digest>()) {
  open_files().reserve(open_files().size() + 1);
  file_ = open_temporary_file(TopTransactionResourceOwner);  // it outlives the call that writes it
  open_files().push_back({exchange, GetCurrentSubTransactionId(), file_});
  write(bytes_of(secret_));
}

void ExchangeFile::write(std::string_view frames) {
  append_to_file(file_, size_, frames);
  size_ += static_cast<off_t>(frames.size());
}

std::string_view ExchangeFile::ticket() const {
  remote::Writer out;
  out.put(catalog::this_node());
  out.put(secret_);
  out.put_text(FilePathName(file_));
  return out.view();
}

void pull_files(std::span<const std::string_view> tickets,
                const std::function<void(std::string_view)>& consume) {
  pg::HashMap<NodeId, remote::Writer> by_holder;
  for (const std::string_view ticket : tickets)
    by_holder[remote::Reader(ticket).get<NodeId>()].put_bytes(ticket);
  pg::Vector<remote::Call*> calls;
  for (const auto& [holder, held] : by_holder) {
    if (holder == catalog::this_node()) continue;
    calls.push_back(remote::start(holder, kPull, remote::Access::detached, held.view()));
  }
  if (const auto own = by_holder.find(catalog::this_node()); own != by_holder.end()) {
    read_files(remote::Reader(own->second.view()), consume);
  }
  while (!calls.empty()) {
    const auto ready = calls.begin() + static_cast<ptrdiff_t>(remote::wait_for_any(calls));
    const auto frames = (*ready)->next();
    frames ? consume(*frames) : static_cast<void>(calls.erase(ready));
  }
}

remote::Call* release_exchange(NodeId node, ExchangeId exchange) {
  return remote::start(node, kRelease, remote::Access::keep, bytes_of(exchange));
}

}  // namespace colocate::executor
