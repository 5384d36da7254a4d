#include "testbench/system/run/price.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "models/dram/ddr4.hpp"
#include "nim/sim/context_layout.hpp"
#include "nim/sim/inventory.hpp"
#include "testbench/system/node.hpp"

namespace nim::system {
namespace {

template <class Tag>
double real(Quantity<Tag> quantity) {
  return static_cast<double>(quantity.value);
}
double watts(Power power) { return real(power) / 1e6; }
double joules(Energy energy) { return real(energy) / 1e15; }
double mm2(Area area) { return real(area) / 1e6; }
double mebibytes(Bytes size) { return real(size) / real(1_MiB); }

/// What `auto` stands for.
struct ProcessDefaults {
  Energy serdes_energy;
  Energy sram_energy;
  Energy logic_energy;
  Area sram;
  Area logic;
  Area serdes_lane;
};

ProcessDefaults defaults_of(scenario::Process process) {
  // So that configs/validation/cx7-power.toml draws that card's 24.9 W.
  constexpr Energy fitted{100'300};
  constexpr std::array<ProcessDefaults, 3> by_process{{
      {10_pJ, 28_pJ, fitted * 2, 932'000_um2, 160'000_um2, 1'000'000_um2},
      {Energy{6500}, 14_pJ, fitted, 336'000_um2, 52'000_um2, 650'000_um2},
      {Energy{4500}, 10_pJ, fitted * 7 / 10, 264'000_um2, 30'000_um2, 500'000_um2},
  }};
  return by_process.at(static_cast<std::size_t>(process));
}

Power transceiver_power(const port::LinkConfig& link) {
  constexpr double for_twice_the_rate = 1.7;
  if (link.medium == port::Medium::cr4) {
    return {};
  }
  const Power at_400g = link.medium == port::Medium::dr4 ? 9000_mW : 12'000_mW;
  const double doublings = std::log2(real(link.rate) / real(400_Gbps));
  return {static_cast<std::uint64_t>(
      std::round(real(at_400g) * std::pow(for_twice_the_rate, doublings)))};
}

/// Of all lanes in one direction, before any line code.
double raw_bits_per_s(const pcie::Config& pcie) {
  constexpr std::array<double, 6> gigatransfers{2.5, 5, 8, 16, 32, 64};
  return gigatransfers.at(pcie.generation - 1) * 1e9 * pcie.lanes;
}

/// Of a part that draws `idle_share` with no work.
double share_drawn(double idle_share, double load) {
  return idle_share + ((1 - idle_share) * std::min(load, 1.0));
}

/// Gates on one clock, and the share of their cycles in which they work.
struct Logic {
  double gates = 0;
  double hertz = 0;
  double load = 0;
};

class Estimate {
 public:
  Estimate(const scenario::Scenario& scenario, std::uint32_t node, const sim::Statistics& counters,
           Time span)
      : config_(scenario.nodes.at(node)),
        link_(scenario.link_of(node)),
        counters_(counters),
        span_(span),
        process_(defaults_of(config_.price.process)),
        ports_(ports_to_price(config_, counters)),
        blocks_(blocks_of(config_.nim, surroundings_of(scenario, {node}))),
        logic_(all_logic()) {}

  [[nodiscard]] nlohmann::ordered_json power() const {
    const scenario::PowerConfig& power = config_.price.power;
    constexpr double with_fec = 106.25 / 100;
    const double serdes = ports_ * real(link_.rate) * with_fec *
                          joules(power.serdes_energy.value_or(process_.serdes_energy));
    const double pcie = raw_bits_per_s(config_.host.pcie) * joules(power.pcie_energy);
    nlohmann::ordered_json table{
        {"total_w", 0},
        {"serdes_w", serdes * share_drawn(power.lane_idle_share, port_load())},
        {"pcie_w", pcie * share_drawn(power.lane_idle_share, pcie_load())},
        {"sram_w", sram_watts()},
        {"logic_w", logic_watts()},
        {"dram_w", dram_watts()},
        {"optics_w", ports_ * watts(power.module.value_or(transceiver_power(link_)))},
        {"management_w", watts(power.management)}};
    const double delivered = sum_of(table);
    const double total = delivered / (1 - power.regulator_loss);
    table["total_w"] = total;
    table["regulators_w"] = total - delivered;
    table["span_ns"] = to_ns(span_);
    const double rate = frame_bits_per_s();
    table["traffic_gbps"] = rate / 1e9;
    table["energy_pj_per_bit"] =
        rate > 0 ? nlohmann::ordered_json(total / rate * 1e12) : nlohmann::ordered_json();
    return table;
  }

  [[nodiscard]] nlohmann::ordered_json area() const {
    const scenario::AreaConfig& area = config_.price.area;
    nlohmann::ordered_json by_block;
    Bytes sram;
    for (const Block& block : blocks_) {
      Bytes own;
      for (const sim::Sram& array : block.inventory.srams) {
        own += array.size * array.copies;
      }
      by_block[block.name] = own.value;
      sram += own;
    }
    double gates = 0;
    for (const Logic& logic : logic_) {
      gates += logic.gates;
    }
    const auto lanes = static_cast<double>(ports_ * ceil_div(link_.rate, 100_Gbps));
    nlohmann::ordered_json table{
        {"total_mm2", 0},
        {"serdes_mm2", lanes * mm2(area.serdes_lane.value_or(process_.serdes_lane))},
        {"pcie_mm2", config_.host.pcie.lanes * mm2(area.pcie_lane)},
        {"sram_mm2", mebibytes(sram) * mm2(area.sram.value_or(process_.sram)) * area.sram_overhead},
        {"logic_mm2", gates / 1e6 * mm2(area.logic.value_or(process_.logic))}};
    table["total_mm2"] = sum_of(table);
    table["logic_gates"] = static_cast<std::uint64_t>(std::round(gates));
    table["sram_bytes"] = sram.value;
    table["qp_context_bytes"] = config_.nim.qp_context().value;
    table["sram_by_block_bytes"] = std::move(by_block);
    return table;
  }

 private:
  struct Block {
    const char* name;
    sim::Inventory inventory;
    std::vector<std::string> units;  ///< Each has an equal share of its gates.
    bool is_per_port = false;
  };

  static double sum_of(const nlohmann::ordered_json& parts) {
    double sum = 0;
    for (const auto& part : parts) {
      sum += part.get<double>();
    }
    return sum;
  }

  [[nodiscard]] std::vector<Block> blocks_of(const Config& nim, const Surroundings& around) const {
    const bool forwards = nim.ingress.forward != ingress::Forwarding::none;
    std::vector<std::string> pipelines;
    for (std::uint32_t index = 0; index < nim.rdma.pipelines; ++index) {
      pipelines.push_back(rdma::pipeline_name("nim.rdma.receive", index));
      pipelines.push_back(rdma::pipeline_name("nim.rdma.transmit", index));
    }
    sim::Inventory egress = nim.egress.inventory(ports_, forwards);
    if (!nim.functions.empty()) {
      egress.srams.push_back(nim.functions.inventory(ports_));
    }
    return {{"ingress",
             nim.ingress.inventory(ports_, receive_fifo_size(nim, around)),
             {"nim.parser0", "nim.parser1"},
             true},
            {"buffer", nim.buffer.inventory(), {"nim.buffer"}},
            {"reorder", nim.reorder_in_effect().inventory(), {}},
            {"rdma", nim.rdma.inventory(nim.qp_context()), pipelines},
            {"egress", egress, {"nim.egress.port0", "nim.egress.port1"}, true},
            {"dma", nim.dma.inventory(around.pcie.tags), {"nim.dma.issue", "nim.dma.return_path"}}};
  }

  [[nodiscard]] double count(const std::string& path) const {
    return static_cast<double>(counters_.at(path));
  }
  [[nodiscard]] double of_ports(const std::string& counter) const {
    return count("port0." + counter) + count("port1." + counter);
  }
  [[nodiscard]] double per_second(double amount) const {
    return span_ == Time{} ? 0 : amount * 1e12 / real(span_);
  }

  /// Sent and received.
  [[nodiscard]] double frame_bits_per_s() const {
    return per_second(8 * (of_ports("tx_bytes_phy") + of_ports("rx_bytes_phy")));
  }
  [[nodiscard]] double port_load() const {
    return frame_bits_per_s() / (2 * ports_ * real(link_.rate));
  }
  [[nodiscard]] double pcie_load() const {
    return per_second(8 * (count("nim.dma.bytes_read") + count("nim.dma.bytes_written"))) /
           (2 * raw_bits_per_s(config_.host.pcie));
  }

  [[nodiscard]] std::vector<Logic> all_logic() const {
    const scenario::AreaConfig& area = config_.price.area;
    const double core = real(config_.nim.clock);
    // MACs and the PCIe controller have clocks of their own, and grow wider with their link.
    const auto at_link = [](std::uint64_t gates, double bits_per_s, double load) {
      return Logic{static_cast<double>(gates) * bits_per_s / real(100_Gbps), real(1_GHz), load};
    };
    std::vector<Logic> all{at_link(area.mac_gates, ports_ * real(link_.rate), port_load()),
                           at_link(area.pcie_gates, raw_bits_per_s(config_.host.pcie), pcie_load()),
                           {static_cast<double>(area.other_gates), core, 0}};
    const double widening =
        1 + (area.datapath_share * ((real(config_.nim.bus_width) / real(128_B)) - 1));
    for (const Block& block : blocks_) {
      double work = 0;
      for (const std::string& unit : block.units) {
        work += count(unit + ".cycles.work");
      }
      const double units = block.is_per_port ? ports_ : static_cast<double>(block.units.size());
      all.push_back({static_cast<double>(block.inventory.gates) * widening, core,
                     work == 0 ? 0 : per_second(work) / core / units});
    }
    return all;
  }

  [[nodiscard]] double logic_watts() const {
    const scenario::PowerConfig& power = config_.price.power;
    const double cycle = joules(power.logic_energy.value_or(process_.logic_energy));
    double sum = 0;
    for (const Logic& logic : logic_) {
      sum += logic.gates / 1e6 *
             (watts(power.logic_leakage) +
              (cycle * logic.hertz * share_drawn(power.logic_idle_share, logic.load)));
    }
    return sum;
  }

  /// Bytes read and written. What passes through a buffer is both, as is a QP's context.
  [[nodiscard]] double bytes_accessed(sim::Sram::Use use) const {
    const auto lookups = [this](const std::string& cache) {
      return count("nim.rdma." + cache + "_cache_hits") +
             count("nim.rdma." + cache + "_cache_misses");
    };
    using enum sim::Sram::Use;
    switch (use) {
      case received_frames:
        return 2 * of_ports("rx_bytes_phy");
      case held_frames:  // At the mean size of those received.
        return 2 * count("nim.rdma.reorder.held_packets") * of_ports("rx_bytes_phy") /
               std::max(of_ports("rx_packets_phy"), 1.0);
      case sent_frames:
        return 2 * of_ports("tx_bytes_phy");
      case host_writes:
        return 2 * count("nim.dma.bytes_written");
      case qp_lookups:
        return 2 * lookups("qp") * real(config_.nim.qp_context());
      case region_lookups:
        return lookups("region") * real(region_entry_size);
      case translation_lookups:
        return lookups("translation") * real(translation_line);
      case descriptors:
        return 2 * (of_ports("rx_packets_phy") + of_ports("tx_packets_phy")) *
               real(sim::descriptor_size);
      case reserve:
        break;
    }
    return 0;
  }

  [[nodiscard]] double sram_watts() const {
    const scenario::PowerConfig& power = config_.price.power;
    const double per_byte = joules(power.sram_energy.value_or(process_.sram_energy)) / 8;
    double sum = 0;
    for (const Block& block : blocks_) {
      for (const sim::Sram& array : block.inventory.srams) {
        // At 1 MiB, half of the energy goes on wires, which grow with the array's side.
        const double for_size = (1 + std::sqrt(mebibytes(array.size))) / 2;
        sum += (mebibytes(array.size * array.copies) * watts(power.sram_leakage)) +
               (per_second(bytes_accessed(array.use)) * per_byte * for_size);
      }
    }
    return sum;
  }

  [[nodiscard]] double dram_watts() const {
    if (config_.nim.rdma.context == rdma::ContextHome::host) {
      return 0;
    }
    const dram::Config& dram = config_.dram;
    const double activates = count("dram.row_misses") + count("dram.row_conflicts");
    const double bursts = activates + count("dram.row_hits");
    const double reads = std::clamp(
        (count("dram.bytes_read") / real(dram::line_size)) - count("dram.reads_forwarded"), 0.0,
        bursts);
    const double events = (activates * joules(dram.activate_energy)) +
                          (reads * joules(dram.read_energy)) +
                          ((bursts - reads) * joules(dram.write_energy));
    double open_clocks = 0;
    for (const std::string use :
         {"data", "turnaround", "bank_wait", "activate_wait", "row_opening"}) {
      open_clocks += count("dram.clocks." + use);
    }
    const double channels_open =
        std::min<double>(per_second(open_clocks * real(dram::clock_period) / 1e12), dram.channels);
    const Power steady =
        dram.standby_power + dram.phy_power + (dram.refresh ? dram.refresh_power : Power{});
    return per_second(events) + (channels_open * watts(dram.open_power)) +
           (dram.channels * watts(steady));
  }

  const scenario::NodeConfig& config_;
  const port::LinkConfig& link_;
  const sim::Statistics& counters_;
  Time span_;
  ProcessDefaults process_;
  std::uint32_t ports_;
  std::vector<Block> blocks_;
  std::vector<Logic> logic_;
};

}  // namespace

std::uint32_t ports_to_price(const scenario::NodeConfig& config, const sim::Statistics& counters) {
  const auto is_used = [&counters](const std::string& port) {
    return counters.at(port + ".tx_packets_phy") + counters.at(port + ".rx_packets_phy") > 0;
  };
  return is_used("port0") && is_used("port1") ? 2 : config.price.ports_fitted;
}

void add_price(const scenario::Scenario& scenario, std::uint32_t node,
               const sim::Statistics& counters, Time span, nlohmann::ordered_json& entry) {
  const Estimate estimate(scenario, node, counters, span);
  entry["power"] = estimate.power();
  entry["area"] = estimate.area();
}

}  // namespace nim::system
