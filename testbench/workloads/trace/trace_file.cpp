// Reads the CSV file that a `[[workload]]` of kind `trace` names.
#include <map>
#include <memory>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "testbench/scenario/csv_columns.hpp"
#include "testbench/scenario/workload_file.hpp"
#include "testbench/workloads/common/operations.hpp"
#include "testbench/workloads/trace/trace_spec.hpp"

namespace nim::workloads {
namespace {

using scenario::Column;
using scenario::CsvColumns;
using scenario::CsvRows;

constexpr CsvRows::Kind trace_kind{.most_lines = 50'000'000};
constexpr std::size_t most_connections = 1'000'000;

constexpr auto trace_columns = std::to_array<CsvColumns::Known>({
    {Column::from, "from", true},
    {Column::to, "to", true},
    {Column::op, "op", true},
    {Column::size, "size", true},
    {Column::time, "time_ns"},
    {Column::qp, "qp"},
    {Column::transport, "transport"},
});

constexpr auto transports = std::to_array<Choice<QpType>>({{"rc", QpType::rc}, {"uc", QpType::uc}});

class TraceReader {
 public:
  TraceReader(CsvRows& rows, const scenario::Scenario& scenario)
      : rows_(rows), columns_(rows, trace_columns), scenario_(scenario) {
    operations_.push_back({"send_inv", WorkOpcode::send});
  }

  TraceFile read() && {
    if (columns_.start()) {
      columns_.read_header();
    }
    while (columns_.next()) {
      read_row();
    }
    if (file_.rows == 0) {
      rows_.refuse_file("the trace has no rows; allowed: a header, then a row per request");
    }
    file_.has_times = columns_.has(Column::time);
    for (TraceQp& qp : file_.qps) {
      qp.rows.shrink_to_fit();
      scenario::add_to_digest(
          file_.digest, {qp.from, qp.to, static_cast<std::uint64_t>(qp.transport), qp.rows.size()});
      for (TraceRow& row : qp.rows) {
        row.time = row.time - columns_.earliest();
        scenario::add_to_digest(
            file_.digest, {row.time.value, row.byte_count, static_cast<std::uint64_t>(row.opcode)});
      }
    }
    file_.spread_over(scenario_.topology.planes);
    return std::move(file_);
  }

 private:
  void read_row() {
    TraceQp& qp = connection();
    const TraceRow row{columns_.time(), columns_.size(), columns_.choice(Column::op, operations_)};
    if (qp.transport == QpType::uc && pulls(row.opcode)) {
      columns_.refuse(Column::op, "does not fit transport uc; allowed: a write or a send");
    }
    if (is_atomic(row.opcode) && row.size() != atomic_size) {
      columns_.refuse(Column::size, "does not fit an atomic; allowed: 8");
    }
    qp.add(row);
    ++file_.rows;
  }

  TraceQp& connection() {
    const auto [from, to] = ends_of_row(columns_, scenario_);
    const QpType type = columns_.has(Column::transport)
                            ? columns_.choice(Column::transport, transports)
                            : QpType::rc;
    const std::uint64_t number = columns_.has(Column::qp)
                                     ? columns_.integer(Column::qp, "a whole number")
                                     : static_cast<std::uint64_t>(type);
    const auto [entry, fresh] =
        known_.try_emplace({from, to, number}, Known{file_.qps.size(), rows_.line()});
    if (known_.size() > most_connections) {
      rows_.refuse(
          fmt::format("the trace has too many connections; allowed: {}", most_connections));
    }
    if (fresh) {
      file_.qps.push_back({from, to, type});
    }
    TraceQp& qp = file_.qps[entry->second.index];
    if (qp.transport != type) {
      columns_.refuse(
          Column::transport,
          fmt::format("differs from line {}, which has the same from, to and qp; allowed: one "
                      "transport for each connection",
                      entry->second.line));
    }
    return qp;
  }

  struct Known {
    std::size_t index = 0;
    std::uint64_t line = 0;
  };

  CsvRows& rows_;
  CsvColumns columns_;
  OperationNames operations_ = operation_names();
  const scenario::Scenario& scenario_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>, Known> known_;
  TraceFile file_;
};

}  // namespace

void TraceSpec::complete(scenario::Scenario& scenario, const scenario::Site& site) {
  settle_transport(scenario, site);
  file = read_workload_file(file_key(), site, scenario, trace_kind, [&](CsvRows& rows) {
    config.content = std::make_shared<TraceFile>(TraceReader(rows, scenario).read());
    return config.content->digest;
  });
}

}  // namespace nim::workloads
