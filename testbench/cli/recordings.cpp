#include "testbench/cli/recordings.hpp"

#include <algorithm>
#include <iostream>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "nim/sim/input_error.hpp"
#include "testbench/capture/pcap_writer.hpp"
#include "testbench/explain/perfetto.hpp"
#include "testbench/explain/vcd.hpp"
#include "testbench/report/series.hpp"

namespace nim::cli {
namespace {

const Outputs::File* add(Outputs& outputs, std::string_view flag,
                         const std::optional<std::string>& path) {
  return path ? &outputs.add_file(flag, *path) : nullptr;
}

/// The capture's writer knows only the draft, whose name means nothing to the user.
void close_capture(capture::PcapWriter& writer, const Outputs::File& file) {
  try {
    writer.close();
  } catch (const InputError& error) {
    std::string words = error.what();
    if (words.starts_with(file.draft.string())) {
      words.replace(0, file.draft.string().size(), file.flag);
    }
    throw InputError(words);
  }
}

}  // namespace

struct Recordings::Writers {
  explain::TextSink open(const Outputs::File& file) {
    return [&stream = streams.emplace_back(file)](std::string_view text) { stream.write(text); };
  }

  std::list<OutputStream> streams;
  std::unique_ptr<capture::PcapWriter> frames;
  explain::TextSink rows;
  std::unique_ptr<explain::PerfettoWriter> perfetto;
  std::unique_ptr<explain::VcdWriter> vcd;
};

Recordings::Recordings(const OutputOptions& options, Outputs& outputs)
    : filter_(explain::TraceFilter::parse(options.window, options.qp)),
      pcap_(add(outputs, "--pcap", options.pcap)),
      series_(add(outputs, "--series", options.series)),
      perfetto_(add(outputs, "--perfetto", options.perfetto)),
      vcd_(add(outputs, "--vcd", options.vcd)),
      writers_(std::make_unique<Writers>()) {
  if ((options.window || options.qp) && perfetto_ == nullptr && vcd_ == nullptr) {
    throw InputError(std::string(options.window ? "--window" : "--qp") +
                     " limits --perfetto and --vcd, but neither is given");
  }
}

Recordings::~Recordings() = default;

system::Observers Recordings::open(const scenario::Scenario& scenario, html::RunPage* page) {
  page_ = page;
  system::Observers observers;
  if (pcap_ != nullptr) {
    writers_->frames = std::make_unique<capture::PcapWriter>(pcap_->draft);
    observers.on_frame = [this](Time time, std::span<const std::uint8_t> frame) {
      writers_->frames->write(time, frame);
    };
  }
  if (series_ != nullptr) {
    writers_->rows = writers_->open(*series_);
    writers_->rows(report::series_header);
  }
  if (perfetto_ != nullptr) {
    writers_->perfetto = std::make_unique<explain::PerfettoWriter>(writers_->open(*perfetto_));
  }
  if (vcd_ != nullptr) {
    std::vector<std::string> flows;
    flows.reserve(scenario.flows.size());
    for (const workloads::FlowConfig& flow : scenario.flows) {
      flows.push_back(flow.name);
    }
    writers_->vcd = std::make_unique<explain::VcdWriter>(writers_->open(*vcd_), filter_,
                                                         scenario.topology.node_count(), flows);
  }
  observers.on_step = [this](const system::Progress& step) {
    if (writers_->vcd) {
      writers_->vcd->flush(step.now);
    }
    std::ranges::for_each(writers_->streams, &OutputStream::check);
  };
  const bool traces = perfetto_ != nullptr || vcd_ != nullptr;
  if (traces) {
    observe_traces(observers);
  }
  if (traces || series_ != nullptr || page_ != nullptr) {
    observers.on_sample = [this](Time time, auto source, auto metric, double value) {
      add_sample(time, source, metric, value);
    };
  }
  return observers;
}

void Recordings::observe_traces(system::Observers& observers) {
  const auto trace = [this](const auto&... what) {
    traced_any_ = true;
    if (writers_->perfetto) {
      writers_->perfetto->add(what...);
    }
    if (writers_->vcd) {
      writers_->vcd->add(what...);
    }
  };
  observers.on_crossing = [this, trace](const system::Cage& cage, const FrameTransfer& transfer) {
    if (const auto frame = filter_.admit(cage, transfer)) {
      trace(*frame);
    }
  };
  observers.on_life = [this, trace](std::string_view flow, const workloads::Life& life) {
    if (filter_.admits(life)) {
      trace(flow, life);
    }
  };
}

void Recordings::add_sample(Time time, std::string_view source, std::string_view metric,
                            double value) {
  if (page_ != nullptr) {
    page_->add_sample(time, source, metric, value);
  }
  if (writers_->rows) {
    writers_->rows(report::series_row(time, source, metric, value));
  }
  if (!filter_.admits_sample(time, source)) {
    return;
  }
  if (writers_->perfetto) {
    writers_->perfetto->add_sample(time, source, metric, value);
  }
  if (writers_->vcd) {
    writers_->vcd->add_sample(time, source, value);
  }
}

void Recordings::close() {
  if (writers_->frames) {
    close_capture(*writers_->frames, *pcap_);
  }
  if (writers_->perfetto) {
    writers_->perfetto->finish();
  }
  if (writers_->vcd) {
    writers_->vcd->finish();
  }
  for (OutputStream& stream : writers_->streams) {
    stream.close();
  }
  if ((writers_->perfetto || writers_->vcd) && !traced_any_) {
    std::cerr << "nimsim: warning: the trace is empty: no frame or message falls within --window "
                 "and --qp\n";
  }
}

}  // namespace nim::cli
