#include "testbench/report/explain/perfetto.hpp"

#include <fmt/core.h>

#include "nim/wire/opcode.hpp"
#include "testbench/scenario/user_text.hpp"

namespace nim::explain {
namespace {

/// Once it is printable, TOML and JSON quote it alike.
std::string json_string(std::string_view text) {
  return scenario::toml_string(scenario::printable(text));
}

/// The format counts in microseconds.
std::string stamp(Time time) { return fmt::format("{}.{:06}", time / 1_us, (time % 1_us).value); }

std::string_view kind_of(const Crossing& frame) {
  const wire::ParsedFrame& fields = frame.fields;
  if (fields.kind == wire::FrameKind::pause) {
    return frame.fields.pause.stopped() != 0 ? "pause" : "resume";
  }
  if (fields.kind == wire::FrameKind::cnm) {
    return "CNM";
  }
  if (fields.kind == wire::FrameKind::receipt || fields.kind == wire::FrameKind::trimmed) {
    return fields.kind == wire::FrameKind::receipt ? "receipt" : "trimmed";
  }
  if (!fields.has_bth) {
    return "frame";
  }
  const bool is_nak = fields.transport.opcode == wire::Opcode::rc_ack &&
                      !wire::is_ack(fields.transport.aeth.syndrome);
  return is_nak ? "NAK" : wire::info(fields.transport.opcode).name;
}

std::string details_of(const Crossing& frame) {
  const wire::ParsedFrame& fields = frame.fields;
  std::string text = fmt::format(R"("bytes":{})", frame.length.value);
  if (fields.has_bth) {
    text += fmt::format(R"(,"dest_qp":{},"psn":{})", fields.transport.destination_qp.value,
                        fields.transport.psn.value());
  }
  if (const std::optional<wire::DeliveryHeader>& header = fields.transport.delivery) {
    text += fmt::format(R"(,"number":{},"resent":{})", header->number.value(), header->resent);
  }
  if (const std::optional<wire::Receipt>& receipt = fields.transport.receipt) {
    text += fmt::format(R"(,"receipt_for":{},"cumulative":{},"bitmap":"{:#x}")",
                        receipt->number.value(), receipt->cumulative.value(), receipt->bitmap);
  }
  if (fields.kind == wire::FrameKind::pause) {
    text += fmt::format(R"(,"stopped_priorities":{})", frame.fields.pause.stopped());
  }
  if (fields.defect != wire::Defect::none) {
    text += fmt::format(R"(,"defect":"{}")", wire::name_of(fields.defect));
  }
  return text;
}

}  // namespace

PerfettoWriter::PerfettoWriter(TextSink out) : out_(std::move(out)) {
  out_(R"({"displayTimeUnit":"ns","traceEvents":[)");
}

void PerfettoWriter::event(std::string_view fields) {
  out_(fmt::format("{}\n{{{}}}", std::exchange(is_empty_, false) ? "" : ",", fields));
}

std::size_t PerfettoWriter::process(const std::string& name) {
  // Processes and threads share one range of numbers, so each process is followed by its cages.
  constexpr std::size_t spacing = 1 + (2 * port_count);
  const auto [entry, is_new] = processes_.try_emplace(name, (spacing * processes_.size()) + 1);
  if (is_new) {
    event(fmt::format(R"("ph":"M","name":"process_name","pid":{},"args":{{"name":{}}})",
                      entry->second, json_string(name)));
  }
  return entry->second;
}

void PerfettoWriter::add(const Crossing& frame) {
  const system::Cage& cage = frame.cage;
  const std::size_t pid = process(fmt::format("node {}", cage.node));
  const std::size_t tid = pid + (2 * std::size_t{cage.port.value}) + (cage.outward ? 1U : 2U);
  const std::string track = fmt::format(R"("pid":{},"tid":{})", pid, tid);
  if (threads_.insert(tid).second) {
    event(fmt::format(R"("ph":"M","name":"thread_name",{},"args":{{"name":"port{} {}"}})", track,
                      cage.port.value, cage.outward ? "out" : "in"));
  }
  // With a duration in place of an end, rounding to nanoseconds could make neighbours overlap.
  event(fmt::format(R"("ph":"B","cat":"frame","name":"{}","ts":{},{},"args":{{{}}})",
                    kind_of(frame), stamp(frame.begin), track, details_of(frame)));
  event(fmt::format(R"("ph":"E","ts":{},{})", stamp(frame.end), track));
}

void PerfettoWriter::add(std::string_view flow, const system::MessageTrace& trace) {
  const std::size_t pid = process(fmt::format("flow {}", flow));
  const std::string track = fmt::format(
      R"("cat":"message","pid":{0},"tid":{0},"id2":{{"local":"{1:#x}"}})", pid, ++messages_);
  const auto edge = [&](char phase, std::string_view name, Time time, std::string_view more) {
    event(fmt::format(R"("ph":"{}","name":"{}","ts":{},{}{})", phase, name, stamp(time), track,
                      more));
  };
  edge('b', "message", trace.due,
       fmt::format(R"(,"args":{{"message":{},"node":{},"qp":{}}})", trace.message, trace.node,
                   trace.qp.value));
  trace.for_each_phase([&](std::string_view name, Time begin, Time spent) {
    edge('b', name, begin, "");
    edge('e', name, begin + spent, "");
  });
  edge('e', "message", trace.due + trace.total, "");
}

void PerfettoWriter::add_sample(Time time, std::string_view source, std::string_view metric,
                                double value) {
  const std::size_t pid = process("queues and rates");
  event(fmt::format(R"("ph":"C","name":{},"ts":{},"pid":{},"args":{{{}:{}}})", json_string(source),
                    stamp(time), pid, json_string(metric), value));
}

void PerfettoWriter::finish() { out_("\n]}\n"); }

}  // namespace nim::explain
