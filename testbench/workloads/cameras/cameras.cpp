// What a workload of kind `cameras` asks of a scenario; see docs/guides/cameras.md.
#include <cmath>

#include <fmt/core.h>

#include "nim/sim/quantity_text.hpp"
#include "testbench/workloads/cameras/acquisition.hpp"
#include "testbench/workloads/cameras/gvsp.hpp"
#include "testbench/workloads/cameras/raw_sender.hpp"
#include "testbench/workloads/common/checks.hpp"

namespace nim::workloads::cameras {
namespace {

using scenario::Scenario;

/// Of all cameras together. Each costs the simulator half a kilobyte.
constexpr std::uint64_t most_buffers = 1'000'000;
/// Ethernet, IPv4, UDP, BTH, ICRC and FCS.
constexpr Bytes send_headers = 62_B;
constexpr Bytes send_offset = 4_B;

/// Only for a warning. It leaves out a frame's few short packets.
double wire_gbps_each(const Rig& rig) {
  const Config& config = rig.config;
  const bool is_rdma = config.transport == Transport::rdma;
  const Bytes data = is_rdma ? config.mtu : config.udp.packet_size - gvsp::ip_udp_and_gvsp;
  const Bytes headers = is_rdma ? send_headers : gvsp::ip_udp_and_gvsp + gvsp::around_ip;
  const Bytes extra =
      wire_cost_of(headers - Bytes{wire::fcs_bytes}) * ceil_div(config.frame_size(), data);
  return rig.gbps_each() * static_cast<double>((config.frame_size() + extra).value) /
         static_cast<double>(config.frame_size().value);
}

class Cameras final : public system::Startable {
 public:
  void declare(Parameters p) override { config_.declare(p); }

  [[nodiscard]] std::vector<scenario::IdleKey> idle_keys() const override {
    std::vector<scenario::IdleKey> keys;
    if (is_udp()) {
      keys.push_back({"mtu", R"(transport is "udp", which has udp.packet_size)"});
      add_idle(keys, {"timeout", "retry_cnt", "rnr_retry", "min_rnr_timer"},
               R"(transport is "udp")");
    } else {
      add_idle(keys,
               {"udp.packet_size", "udp.packet_cost", "udp.copy_rate", "udp.interrupt_interval",
                "udp.resend_timeout", "udp.resend_tries"},
               R"(transport is "rdma")");
    }
    return keys;
  }

  [[nodiscard]] bool uses_connection_managers() const override { return !is_udp(); }

  void complete(Scenario& scenario, const scenario::Site& site) override {
    config_.host = site.sets("host") ? config_.host : scenario.node_numbers().front();
  }

  void check(const Scenario& scenario, const scenario::Site& site) const override {
    require_network(scenario, site, "an application");
    const std::uint32_t wanted = config_.count.value_or(1);
    site.require(
        config_.host + wanted < scenario.nodes.size(), {"count", "host", "topology.nodes"},
        fmt::format("the host on node {} and {} cameras after it need {} nodes, but the "
                    "topology has {}",
                    config_.host, wanted, config_.host + wanted + 1, scenario.nodes.size()));
    site.require(
        config_.frame_size() <= longest_message, {"width", "height", "bits_per_pixel"},
        fmt::format("a frame would have {} B, and may have 2 GiB", config_.frame_size().value));
    const Rig rig = rig_on(scenario);
    require_nodes(scenario, site, {config_.host, rig.camera_nodes().last}, {"count", "host"});
    const std::uint64_t buffers = config_.frames_in(config_.ring_time) * rig.cameras;
    site.require(
        buffers <= most_buffers, {"ring_time", "frame_rate", "count", "topology.nodes"},
        fmt::format("the rings would have {} buffers, and may have {}", buffers, most_buffers));
    if (is_udp()) {
      check_udp(rig, scenario, site);
    }
  }

  [[nodiscard]] std::vector<scenario::Need> needs(const Scenario& scenario) const override {
    const Rig rig = rig_on(scenario);
    std::vector<scenario::Need> all;
    for (std::uint32_t node = config_.host; node <= rig.camera_nodes().last; ++node) {
      if (is_udp()) {
        all.push_back(
            {.node = node, .qps = 1, .regions = 1, .pages = pages_for(RawSender::memory)});
        continue;
      }
      const bool is_host = node == config_.host;
      const std::uint32_t streams = is_host ? rig.cameras : 1;
      const EndpointShape shape = is_host ? shape_at_host(config_) : shape_at_camera(config_);
      const ContextNeed manager = scenario.nodes.at(node).cm.context_need();
      all.push_back({.node = node,
                     .qps = streams,
                     .regions = streams + manager.regions,
                     .pages = (pages_for(shape.memory()) * streams) + manager.pages,
                     .largest_frame = config_.mtu + send_headers +
                                      (scenario.is_selective() ? send_offset : 0_B)});
    }
    return all;
  }

  [[nodiscard]] std::vector<scenario::Traffic> traffic(const Scenario& scenario) const override {
    return {{.from = rig_on(scenario).camera_nodes(),
             .to = config_.host,
             .lane = config_.qp_settings().lane()}};
  }

  void warn(const Scenario& scenario, scenario::Warnings& warnings) const override {
    const Rig rig = rig_on(scenario);
    const auto slower = [&](std::uint32_t a, std::uint32_t b) {
      return scenario.link_of(b).rate < scenario.link_of(a).rate ? b : a;
    };
    std::uint32_t slowest = rig.camera_nodes().first;
    for (std::uint32_t node = slowest; node <= rig.camera_nodes().last; ++node) {
      slowest = slower(slowest, node);
    }
    std::vector<std::string> all;
    const auto judge = [&](const std::string& who, std::uint32_t cameras, std::uint32_t node) {
      const Rate rate = scenario.link_of(node).rate;
      const double load = wire_gbps_each(rig) * cameras * 1e9 / static_cast<double>(rate.value);
      if (load > 1) {
        all.push_back(fmt::format(
            "{} {:.4g} Gb/s ({:.4g} with headers), but the link of node {} carries {}: "
            "{} frames a second at most",
            who, rig.gbps_each() * cameras, wire_gbps_each(rig) * cameras, node, to_text(rate),
            std::floor(static_cast<double>(config_.frame_rate.value) / load * 10) / 10));
      }
    };
    judge("a camera needs", 1, slowest);
    if (rig.cameras > 1 || all.empty()) {
      judge(rig.cameras > 1 ? fmt::format("{} cameras need", rig.cameras) : "a camera needs",
            rig.cameras, config_.host);
    }
    if (const Time period = config_.time_of(1); config_.processing_time > period) {
      const double kept_up = to_ns(period) / to_ns(config_.processing_time);
      all.push_back(fmt::format(
          "processing_time is longer than the period ({}), so the ring is full after about {:.0f} "
          "frames, and {:.3g}% of any further ones are lost",
          to_text(period), config_.ring_buffers() / (1 - kept_up), 100 * (1 - kept_up)));
    }
    for (const std::string& warning : all) {
      warnings.push_back(fmt::format("{}: {}", title(), warning));
    }
    Startable::warn(scenario, warnings);
  }

  void postpone(Time delay) override { config_.start += delay; }

  [[nodiscard]] std::unique_ptr<system::Workload> start(
      system::StartContext& context) const override {
    return std::make_unique<Acquisition>(*this, rig_on(context.scenario), context);
  }

 private:
  [[nodiscard]] bool is_udp() const { return config_.transport == Transport::udp; }
  [[nodiscard]] Rig rig_on(const Scenario& scenario) const {
    const auto nodes = static_cast<std::uint32_t>(scenario.nodes.size());
    return {config_, config_.count.value_or(nodes - 1 - config_.host)};
  }

  void check_udp(const Rig& rig, const Scenario& scenario, const scenario::Site& site) const {
    const Bytes frame = config_.udp.packet_size + gvsp::around_ip;
    const auto fits = [&](Bytes limit, std::string_view key) {
      site.require(frame <= limit, {"udp.packet_size", key},
                   fmt::format("udp.packet_size makes frames of {}, which must not exceed {} ({})",
                               to_text(frame), key, to_text(limit)));
    };
    fits(scenario.nodes[config_.host].nim.ingress.max_frame, "nim.ingress.max_frame");
    if (scenario.topology.has_switches()) {
      fits(scenario.switches.max_frame, "switch.max_frame");
    }
    for (std::uint32_t node = config_.host; node <= rig.camera_nodes().last; ++node) {
      const nim::Config& nim = scenario.nodes[node].nim;
      if (node != config_.host) {
        fits(nim.egress.grant, "nim.egress.grant");
      }
      site.require(nim.ingress.forward != ingress::Forwarding::non_roce,
                   {"transport", "nim.ingress.forward"},
                   R"(with nim.ingress.forward = "non-roce", UDP never reaches the host)");
    }
    for (const Cameras* const rival : scenario.all_of_type<Cameras>()) {
      if (rival == this) {
        break;
      }
      const bool is_apart = rival->rig_on(scenario).camera_nodes().last < config_.host ||
                            rig.camera_nodes().last < rival->config_.host;
      site.require(!rival->is_udp() || is_apart, {"transport", "host", "count"},
                   fmt::format("a node has one raw queue, and workload {} uses it", rival->name));
    }
  }

  Config config_;
};

}  // namespace

scenario::AnySpec default_spec() { return scenario::AnySpec(Cameras{}); }

}  // namespace nim::workloads::cameras
