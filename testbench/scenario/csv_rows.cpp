#include "testbench/scenario/csv_rows.hpp"

#include <algorithm>
#include <array>
#include <ios>

#include <fmt/core.h>

#include "nim/sim/input_error.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/scenario/user_text.hpp"

namespace nim::scenario {
namespace {

constexpr Bytes largest_csv = 2_GiB;
constexpr std::size_t longest_line = 65'536;
constexpr std::size_t most_title_rows = 100;

/// A date or a time of day, which titles often have, is none.
bool begins_as_number(std::string_view cell) {
  return cell.find_first_of("0123456789") == cell.find_first_not_of("+-.,") && !cell.empty() &&
         cell.find_first_of(":/") == std::string_view::npos && std::ranges::count(cell, '-') < 2;
}

/// Such as KiB or µs.
bool looks_like_unit(std::string_view cell) {
  const std::string word = lower_case(cell);
  static constexpr auto short_forms = std::to_array<std::string_view>(
      {"%",  "k",   "m",   "g",   "t",   "ki", "mi", "gi", "b",       "kb",      "mb", "gb",
       "tb", "kib", "mib", "gib", "tib", "ps", "ns", "us", "\u00B5s", "\u03BCs", "ms", "s"});
  static constexpr auto endings =
      std::to_array<std::string_view>({"byte", "bytes", "sec", "secs", "seconds"});
  return std::ranges::count(short_forms, word) > 0 ||
         std::ranges::any_of(endings, [&word](auto ending) { return word.ends_with(ending); });
}

/// "8 nodes" and "400G" are none, as no column takes them.
bool is_value(std::string_view cell) {
  const std::string unit = lower_case(trimmed(cell.substr(cell.find_last_of("0123456789") + 1)));
  const bool is_bare_prefix = unit == "k" || unit == "m" || unit == "g" || unit == "t";
  return begins_as_number(cell) &&
         (unit.find_first_not_of(".,") == std::string::npos || lower_case(cell).starts_with("0x") ||
          (looks_like_unit(unit) && !is_bare_prefix));
}

/// True of any sound row, so that none is ever passed over as a title.
bool are_values(const CsvRows::Cells& cells) {
  const auto numbers = std::ranges::count_if(cells, is_value);
  const auto words = std::ssize(cells) - std::ranges::count(cells, "") - numbers;
  return numbers >= 3 || (numbers == 2 && words < 2);
}

}  // namespace

CsvRows::CsvRows(std::istream& stream, std::string name, Kind kind)
    : stream_(stream), name_(std::move(name)), kind_(kind) {
  measure();
}

/// Storing the rows up to a limit would take gigabytes, and counting them takes none.
void CsvRows::measure() {
  std::streambuf& bytes = *stream_.rdbuf();
  // A folder has a size too, but cannot be read.
  bytes.sgetc();
  const std::streamoff size = bytes.pubseekoff(0, std::ios::end, std::ios::in);
  if (size < 0) {
    return;
  }
  check_limits(static_cast<std::uint64_t>(size), 0);
  if (std::cmp_greater(size, kind_.most_lines)) {
    bytes.pubseekpos(0, std::ios::in);
    std::array<char, 16384> block{};
    std::uint64_t lines = 0;
    while (const std::streamsize got = bytes.sgetn(block.data(), std::ssize(block))) {
      lines += static_cast<std::uint64_t>(std::count(block.begin(), block.begin() + got, '\n'));
      check_limits(0, lines);
    }
  }
  bytes.pubseekpos(0, std::ios::in);
}

void CsvRows::check_limits(std::uint64_t bytes, std::uint64_t lines) const {
  if (bytes > largest_csv.value) {
    refuse_file("the file is too large; allowed: " + to_text(largest_csv));
  }
  if (lines > kind_.most_lines) {
    refuse_file(fmt::format("the file has too many lines; allowed: {}", kind_.most_lines));
  }
}

bool CsvRows::read_line() {
  constexpr int end = std::char_traits<char>::eof();
  std::streambuf& bytes = *stream_.rdbuf();
  text_.clear();
  int byte = bytes.sbumpc();
  if (byte == end) {
    return false;
  }
  line_ = ++lines_read_;
  for (; byte != end && byte != '\n' && byte != '\r'; byte = bytes.sbumpc()) {
    if (byte == 0) {
      refuse("this is UTF-16 or no text at all; allowed: CSV in UTF-8");
    }
    if (text_.size() == longest_line) {
      refuse(fmt::format("the line is too long; allowed: {} bytes", longest_line));
    }
    text_ += static_cast<char>(byte);
  }
  if (byte == '\r' && bytes.sgetc() == '\n') {
    bytes.sbumpc();
  }
  bytes_read_ += text_.size();
  check_limits(bytes_read_, lines_read_);
  return true;
}

bool CsvRows::read_words() {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  while (read_line()) {
    text_.erase(0, text_.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    const std::string_view words = trimmed(text_);
    // Without the space it may be a spreadsheet's error in a row, such as #N/A.
    const bool is_comment =
        words == "#" || (words.starts_with('#') && trimmed(words.substr(1)) != words.substr(1));
    if (!words.empty() && !is_comment) {
      return true;
    }
  }
  return false;
}

bool CsvRows::take_words() {
  if (read_ahead_.empty()) {
    return read_words();
  }
  line_ = read_ahead_.front().first;
  text_ = std::move(read_ahead_.front().second);
  read_ahead_.pop_front();
  return true;
}

bool CsvRows::start(const std::function<bool(const Cells&)>& is_header) {
  bool has_header = false;
  std::size_t columns = 0;
  while (columns == 0 && read_ahead_.size() <= most_title_rows + 1 && read_words()) {
    split(separator_in(text_));
    if (holds_values()) {
      columns = width();
    } else if (is_header(cells_)) {
      // The last such row counts, as a title may name columns too.
      has_header = true;
      read_ahead_.clear();
    }
    read_ahead_.emplace_back(line_, text_);
  }
  const bool has_rows = next();
  if (has_header && separator_ == ' ' && cells_.size() > columns) {
    rejoin_headings(columns);
  }
  return has_rows;
}

/// Where spaces part the cells, a heading may hold one too: "flow size  cdf", "size (kB) cdf".
void CsvRows::rejoin_headings(std::size_t columns) {
  Cells headings;
  for (const std::string& word : cells_) {
    if (!headings.empty() && (word.starts_with('(') || word.starts_with('['))) {
      headings.back() += ' ' + word;
    } else {
      headings.push_back(word);
    }
  }
  for (std::size_t gap = text_.find("  "); gap != std::string::npos; gap = text_.find("  ", gap)) {
    text_[gap] = '\t';
  }
  split('\t');
  std::erase(cells_, "");
  if (cells_.size() != columns) {
    cells_ = std::move(headings);
  }
}

bool CsvRows::next() {
  while (take_words()) {
    const char separator = separator_ == '\0' ? separator_in(text_) : separator_;
    if (!split(separator)) {
      refuse(fmt::format("column {} opens a quote that the line does not close", cells_.size()));
    }
    if (width() > 0) {
      separator_ = separator;
      return true;
    }
  }
  return false;
}

char CsvRows::separator_in(std::string_view row) const {
  constexpr std::size_t none = std::string_view::npos;
  std::string marks;
  bool quoted = false;
  for (const char letter : row) {
    quoted = quoted != (letter == '"');
    if (!quoted && (letter == ',' || letter == ';' || letter == '\t')) {
      marks += letter;
    }
  }
  // Columns of numbers are lined up with any mix of blanks, but a heading may hold a space.
  const bool only_numbers = row.find_first_not_of("0123456789.eE+- \t") == none;
  if (kind_.blanks_may_part_cells && (marks.empty() || only_numbers)) {
    return ' ';
  }
  // A comma before it is a decimal one.
  if (marks.find(';') != none) {
    return ';';
  }
  return marks.empty() ? ',' : marks.front();
}

void CsvRows::refuse_cut_values() const {
  for (const auto& [column, aside] : passed_over_) {
    if (column == 0 || column >= cells_.size() || !begins_as_number(cells_[column - 1])) {
      continue;
    }
    const std::string& cell = cells_[column];
    const std::size_t leading = std::min(cell.find_first_not_of("0123456789"), cell.size());
    const std::string_view rest = trimmed(std::string_view(cell).substr(leading));
    const bool is_name = aside == Aside::name;
    const bool may_be_an_end = is_name ? rest.size() > 1 && looks_like_unit(rest)
                                       : (rest.empty() && leading > 0) || looks_like_unit(rest);
    if (may_be_an_end && (separator_ == ' ' || (separator_ == ',' && leading > 0))) {
      refuse(fmt::format(
          "column {0}: the {1} \"{2}\" may be the end of the value before it; allowed: a value "
          "in one cell, and a {1} in words",
          column + 1, is_name ? "name" : "remark", excerpt(cell)));
    }
  }
}

bool CsvRows::holds_values() const { return are_values(cells_); }

std::size_t CsvRows::width() const {
  std::size_t width = cells_.size();
  while (width > 0 && cells_[width - 1].empty()) {
    --width;
  }
  return width;
}

bool CsvRows::split(char separator) {
  const std::string_view text = text_;
  cells_.clear();
  const auto parts = [separator](char letter) {
    return letter == separator || (separator == ' ' && letter == '\t');
  };
  bool quoted = false;
  std::size_t start = 0;
  for (std::size_t end = 0; end <= text.size(); ++end) {
    if (end < text.size() && (quoted || !parts(text[end]))) {
      quoted = quoted != (text[end] == '"');
      continue;
    }
    std::string_view cell = trimmed(text.substr(start, end - start));
    if (cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"')) {
      cell = trimmed(cell.substr(1, cell.size() - 2));
    }
    if (separator != ' ' || !cell.empty()) {
      cells_.emplace_back(cell);
    }
    start = end + 1;
  }
  return !quoted;
}

void CsvRows::refuse_line(std::uint64_t line, std::string_view problem) const {
  throw InputError(fmt::format("{}:{}: {}", name_, line, problem));
}

void CsvRows::refuse_file(std::string_view problem) const {
  throw InputError(fmt::format("{}: {}", name_, problem));
}

}  // namespace nim::scenario
