#include "cli/console.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/string_utils.h"
#include "text/tokenizer/unicode.h"

namespace tovrin::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::string_view kEraseLine = "\r\x1b[K";
constexpr std::string_view kDim = "\x1b[2m";
constexpr std::string_view kBoldRed = "\x1b[1;31m";
constexpr std::string_view kPlain = "\x1b[0m";

// Replaces whatever a terminal would obey, except for line feeds and tabs: ESC becomes "␛".
std::string defused(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character character = first_character(text);
    text.remove_prefix(character.bytes.size());
    const char32_t code = character.code;
    if (!character.whole() || (code >= 0x7f && code < 0xa0)) {
      result += "\uFFFD";
    } else if (code >= ' ' || code == '\n' || code == '\t') {
      result += character.bytes;
    } else if (code != '\r') {
      result += {'\xe2', '\x90', static_cast<char>(0x80 + code)};  // U+2400 and on picture the control characters
    }
  }
  return result;
}

void write_error_stream(std::string_view bytes) {
  try {
    write_stream(Stream::kError, bytes);
  } catch (const Error&) {
    return;  // There is nowhere left to report it.
  }
}

std::string transfer_figures(uint64_t done, uint64_t total, double bytes_per_second) {
  std::string figures = fmt::format("{} of {}", format_bytes(done), format_bytes(total));
  if (bytes_per_second < 1) return figures;
  const auto seconds = static_cast<uint64_t>(static_cast<double>(total - done) / bytes_per_second);
  return fmt::format("{}, {}/s, {}:{:02} left", figures, format_bytes(static_cast<uint64_t>(bytes_per_second)),
                     seconds / 60, seconds % 60);
}

}  // namespace

void Console::print(std::string_view text) {
  if (text.empty()) return;
  clear_progress();
  if (output_is_terminal_) {
    write_stream(Stream::kOutput, defused(text));
    in_mid_line_ = !text.ends_with('\n');
  } else {
    write_stream(Stream::kOutput, text);
  }
}

void Console::note(std::string_view message) { write_message(kDim, message, ""); }

void Console::error(std::string_view message) { write_message(kBoldRed, "error: ", message); }

void Console::write_message(std::string_view style, std::string_view label, std::string_view message) {
  clear_progress();
  const char* const no_color = std::getenv("NO_COLOR");
  const bool styled = can_redraw_ && (no_color == nullptr || *no_color == '\0');
  const bool break_line = is_terminal(Stream::kError) && std::exchange(in_mid_line_, false);
  write_error_stream(fmt::format("{}{}{}{}{}\n", break_line ? "\n" : "", styled ? style : "", defused(label),
                                 styled ? kPlain : "", defused(message)));
}

Progress Console::progress(Unit unit) {
  struct Job {
    std::string what;
    uint64_t done_at_start = 0;  // a resumed download does not start at 0
    Clock::time_point start;
  };
  const Clock::duration first_delay = can_redraw_ ? 400ms : 3s;
  const Clock::duration interval = can_redraw_ ? 100ms : 10s;
  return [this, unit, interval, job = Job{}, next_report = Clock::now() + first_delay](
             std::string_view what, uint64_t done, uint64_t total) mutable {
    interrupts_.check();
    const Clock::time_point now = Clock::now();
    if (what != job.what || done < job.done_at_start) job = {std::string(what), done, now};
    if (now < next_report) return;
    next_report = now + interval;
    if (total == 0) return show_progress(what, 0, "");

    done = std::min(done, total);
    const double seconds = std::chrono::duration<double>(now - job.start).count();
    const double rate = seconds < 0.5 ? 0 : static_cast<double>(done - job.done_at_start) / seconds;
    show_progress(what, static_cast<double>(done) / static_cast<double>(total),
                  unit == Unit::kBytes ? transfer_figures(done, total, rate) : "");
  };
}

void Console::show_progress(std::string_view what, double fraction, std::string_view figures) {
  const auto percent = static_cast<int>(100 * fraction);
  if (!can_redraw_) return note(fmt::format("{}: {}%{}{}", what, percent, figures.empty() ? "" : ", ", figures));

  // A line that wraps cannot be redrawn, so the name gives way first, and then the line is cut.
  constexpr size_t kBarWidth = 16;
  const auto filled = static_cast<size_t>(fraction * kBarWidth);
  const std::string bar = fmt::format("[{:<{}}] {:3}% {}", std::string(filled, '='), kBarWidth, percent, figures);
  const size_t columns = terminal_columns(Stream::kError) - 1;
  const size_t name_columns = std::max(columns, bar.size() + 13) - bar.size() - 1;
  const std::string line = fmt::format("{:.{}} {}", defused(what), name_columns, bar);
  write_error_stream(fmt::format("{}{:.{}}", kEraseLine, line, columns));
  bar_is_shown_ = true;
}

void Console::clear_progress() {
  if (std::exchange(bar_is_shown_, false)) write_error_stream(kEraseLine);
}

}  // namespace tovrin::cli
