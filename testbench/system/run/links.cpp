#include "testbench/system/run/links.hpp"

#include <set>
#include <string>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "models/fabric/fabric.hpp"
#include "models/fabric/failure_schedule.hpp"
#include "testbench/system/bench.hpp"
#include "testbench/system/loads.hpp"

namespace nim::system {
namespace {

using Json = nlohmann::ordered_json;

std::set<fabric::Place> ports_failed_before(const fabric::Plan& plan, Time end) {
  std::set<fabric::Place> ports;
  if (plan.failures) {
    for (const fabric::Failure& failure : plan.failures->failures()) {
      if (failure.at < end) {
        ports.insert(failure.ports.begin(), failure.ports.end());
      }
    }
  }
  return ports;
}

}  // namespace

nlohmann::ordered_json links_of(Bench& bench, Time end, Time span) {
  const fabric::Fabric& fabric = *bench.fabric();
  const std::set<fabric::Place> failed = ports_failed_before(fabric.plan(), end);
  Json links = Json::array();
  const auto busy = [&](fabric::Place place) {
    return fabric.switches().at(place.at.value).egress(place.port).busy(end);
  };
  const auto add = [&](const std::string& near, Time near_busy, fabric::Place far) {
    Json& link = links.emplace_back();
    link["ends"] = Json::array({near, "switches." + fabric.plan().name_of(far)});
    link["utilisation"] = Json::array({fraction_of(near_busy, span), fraction_of(busy(far), span)});
    if (fabric.plan().port_at(far).failed || failed.contains(far)) {
      link["failed"] = true;
    }
  };
  for (const Bench::Direction& each : bench.directions()) {
    if (each.from && each.to_switch) {
      add(fmt::format("nodes.{}.port{}", *each.from, each.port),
          bench.node(*each.from).ports.at(each.port).busy(end), *each.to_switch);
    }
  }
  for (const fabric::Place near : fabric.trunk_ports()) {
    if (const auto far = fabric.plan().port_at(near).peer; far && near < *far) {
      add("switches." + fabric.plan().name_of(near), busy(near), *far);
    }
  }
  return links;
}

double mean_utilisation(const nlohmann::ordered_json& links) {
  double sum = 0;
  for (const Json& link : links) {
    sum += link.at("utilisation").at(0).get<double>() + link.at("utilisation").at(1).get<double>();
  }
  return sum / (2 * static_cast<double>(links.size()));
}

}  // namespace nim::system
