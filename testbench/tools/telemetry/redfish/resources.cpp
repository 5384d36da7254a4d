#include "testbench/tools/telemetry/redfish/resources.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include <fmt/format.h>

#include "testbench/tools/telemetry/redfish/integrity.hpp"
#include "testbench/tools/telemetry/redfish/metrics.hpp"

namespace nim::telemetry::redfish {
namespace {

constexpr std::string_view versions_path = "/redfish";
constexpr std::string_view root_path = "/redfish/v1";
constexpr std::string_view odata_path = "/redfish/v1/odata";
constexpr std::string_view metadata_path = "/redfish/v1/$metadata";
constexpr std::string_view chassis_path = "/redfish/v1/Chassis";
constexpr std::string_view integrity_path = "/redfish/v1/ComponentIntegrity";
constexpr std::string_view signing_action = "ComponentIntegrity.SPDMGetSignedMeasurements";
constexpr std::string_view session_service_path = "/redfish/v1/SessionService";
constexpr std::string_view schema_folder = "http://redfish.dmtf.org/schemas/v1";

struct Schema {
  std::string_view name;
  std::string_view version;  ///< A collection has none.

  [[nodiscard]] std::string name_space() const {
    return version.empty() ? std::string(name) : fmt::format("{}.{}", name, version);
  }
};

constexpr auto schemas = std::to_array<Schema>({
    {"ServiceRoot", "v1_20_0"},
    {"Chassis", "v1_28_0"},
    {"NetworkAdapter", "v1_14_0"},
    {"NetworkAdapterMetrics", "v1_1_0"},
    {"Port", "v1_18_0"},
    {"PortMetrics", "v1_8_1"},
    {"NetworkDeviceFunction", "v1_11_1"},
    {"NetworkDeviceFunctionMetrics", "v1_2_0"},
    {"ComponentIntegrity", "v1_3_2"},
    {"Certificate", "v1_9_2"},
    {"SessionService", "v1_1_8"},
    {"Session", "v1_7_0"},
    {"SessionCollection", ""},
    {"ChassisCollection", ""},
    {"NetworkAdapterCollection", ""},
    {"PortCollection", ""},
    {"ComponentIntegrityCollection", ""},
    {"CertificateCollection", ""},
    {"NetworkDeviceFunctionCollection", ""},
});

/// A place in the tree of resources, on the way to the one that is asked for.
struct Place {
  std::string_view wanted;
  std::string path;

  [[nodiscard]] bool is_wanted() const { return wanted == path; }
  [[nodiscard]] bool leads_to_wanted() const {
    return is_wanted() || (wanted.starts_with(path) && wanted[path.size()] == '/');
  }
  [[nodiscard]] Place operator/(std::string_view step) const {
    return {wanted, fmt::format("{}/{}", path, step)};
  }
  [[nodiscard]] Place operator/(std::size_t member) const { return *this / std::to_string(member); }
};

Json link(std::string_view path) { return {{"@odata.id", path}}; }

Json typed(std::string_view path, std::string_view type) {
  Json out = link(path);
  const Schema& schema = *std::ranges::find(schemas, type, &Schema::name);
  out["@odata.type"] = fmt::format("#{}.{}", schema.name_space(), type);
  return out;
}

Json resource(const Place& at, std::string_view type, std::string_view name,
              const Json& properties = Json::object()) {
  Json out = typed(at.path, type);
  out["Id"] = at.path.substr(at.path.rfind('/') + 1);
  out["Name"] = name;
  out.update(properties);
  return out;
}

Json collection(const Place& at, std::string_view type, std::size_t count) {
  Json out = typed(at.path, type);
  out["Name"] = at.path.substr(at.path.rfind('/') + 1);
  out["Members@odata.count"] = count;
  out["Members"] = Json::array();
  for (std::size_t member = 0; member < count; ++member) {
    out["Members"].push_back(link((at / member).path));
  }
  return out;
}

std::string text_of(const wire::MacAddress& mac) {
  return fmt::format("{:02X}", fmt::join(mac, ":"));
}

Json port_resource(const Place& at, const PortView& view, std::size_t port) {
  Json out = resource(at, "Port", fmt::format("Port {}", port));
  const double gbps = static_cast<double>(view.rate.value) / static_cast<double>((1_Gbps).value);
  out["PortId"] = std::to_string(port);
  out["PortProtocol"] = "Ethernet";
  out["LinkNetworkTechnology"] = "Ethernet";
  out["LinkStatus"] = view.is_up ? "LinkUp" : "LinkDown";
  out["CurrentSpeedGbps"] = view.is_up ? gbps : 0.0;
  out["MaxSpeedGbps"] = gbps;
  out["Ethernet"]["AssociatedMACAddresses"].push_back(text_of(view.mac));
  out["Metrics"] = link((at / "Metrics").path);
  return out;
}

Json function_resource(const Place& at, const Place& port_at, const PortView& view,
                       std::size_t port) {
  Json out = resource(at, "NetworkDeviceFunction", fmt::format("Function of port {}", port));
  out["NetDevFuncType"] = "Ethernet";
  out["Ethernet"]["MACAddress"] = text_of(view.mac);
  out["Links"]["PhysicalNetworkPortAssignment"] = link(port_at.path);
  out["Metrics"] = link((at / "Metrics").path);
  return out;
}

Json adapter_resource(const Place& at, const ModuleView& module) {
  Json controller;
  controller["PCIeInterface"]["PCIeType"] = fmt::format("Gen{}", module.pcie_generation);
  controller["PCIeInterface"]["LanesInUse"] = module.pcie_lanes;
  controller["ControllerCapabilities"]["NetworkPortCount"] = module.ports.size();
  controller["ControllerCapabilities"]["NetworkDeviceFunctionCount"] = module.ports.size();

  Json out = resource(at, "NetworkAdapter", "Network interface module");
  out["Controllers"].push_back(std::move(controller));
  for (const char* below : {"Ports", "NetworkDeviceFunctions", "Certificates", "Metrics"}) {
    out[below] = link((at / below).path);
  }
  add_boot(module.boot, out);
  return out;
}

std::string adapter_path_of(const ModuleView& module) {
  return fmt::format("{}/{}/NetworkAdapters/0", chassis_path, module.node);
}

Json certificate_link(const ModuleView& module) {
  return link(adapter_path_of(module) + "/Certificates/0");
}

std::string signing_path_of(const ModuleView& module) {
  return fmt::format("{}/{}/Actions/{}", integrity_path, module.node, signing_action);
}

Json integrity_resource(const Place& at, const ModuleView& module) {
  const bool has_booted = !module.boot.is_refused();
  Json out = resource(at, "ComponentIntegrity", fmt::format("Integrity of node {}", module.node));
  out["ComponentIntegrityType"] = "SPDM";
  out["ComponentIntegrityTypeVersion"] = has_booted ? "1.2.0" : "";
  out["ComponentIntegrityEnabled"] = has_booted;
  out["TargetComponentURI"] = adapter_path_of(module);
  if (has_booted) {
    Json& spdm = out["SPDM"];
    spdm["Requester"] = link(fmt::format("{}/", root_path));
    spdm["MeasurementSet"] = measurement_set(module.boot);
    spdm["IdentityAuthentication"]["ResponderAuthentication"]["ComponentCertificate"] =
        certificate_link(module);
  }
  out["Actions"][fmt::format("#{}", signing_action)]["target"] = signing_path_of(module);
  add_boot(module.boot, out);
  return out;
}

// Each `find_in_` gives null if the wanted resource is not there.

Json find_in_port(const Place& adapter, const ModuleView& module, std::size_t port) {
  const Place port_at = adapter / "Ports" / port;
  const Place function_at = adapter / "NetworkDeviceFunctions" / port;
  if (port_at.is_wanted()) {
    return port_resource(port_at, module.ports.at(port), port);
  }
  if (function_at.is_wanted()) {
    return function_resource(function_at, port_at, module.ports.at(port), port);
  }
  if (const Place at = port_at / "Metrics"; at.is_wanted()) {
    return resource(at, "PortMetrics", "Port metrics", port_metrics(module.counters, port));
  }
  if (const Place at = function_at / "Metrics"; at.is_wanted()) {
    return resource(at, "NetworkDeviceFunctionMetrics", "Function metrics",
                    function_metrics(module.counters, port));
  }
  return nullptr;
}

Json find_in_adapter(const Place& adapter, const ModuleView& module) {
  if (adapter.is_wanted()) {
    return adapter_resource(adapter, module);
  }
  if (const Place at = adapter / "Metrics"; at.is_wanted()) {
    return resource(at, "NetworkAdapterMetrics", "Adapter metrics",
                    adapter_metrics(module.counters));
  }
  if (const Place at = adapter / "Ports"; at.is_wanted()) {
    return collection(at, "PortCollection", module.ports.size());
  }
  if (const Place at = adapter / "NetworkDeviceFunctions"; at.is_wanted()) {
    return collection(at, "NetworkDeviceFunctionCollection", module.ports.size());
  }
  if (const Place at = adapter / "Certificates"; at.is_wanted()) {
    return collection(at, "CertificateCollection", module.boot.is_refused() ? 0 : 1);
  }
  if (const Place at = adapter / "Certificates" / "0";
      at.is_wanted() && !module.boot.is_refused()) {
    return resource(at, "Certificate", "Test certificates of slot 0",
                    certificate_properties(module));
  }
  for (std::size_t port = 0; port < module.ports.size(); ++port) {
    if (Json found = find_in_port(adapter, module, port); !found.is_null()) {
      return found;
    }
  }
  return nullptr;
}

Json find_in_chassis(const Place& chassis, const ModuleView& module) {
  const Place adapters = chassis / "NetworkAdapters";
  if (chassis.is_wanted()) {
    Json out = resource(chassis, "Chassis", fmt::format("Node {}", module.node));
    out["ChassisType"] = "Module";
    out["NetworkAdapters"] = link(adapters.path);
    return out;
  }
  if (adapters.is_wanted()) {
    return collection(adapters, "NetworkAdapterCollection", 1);
  }
  return find_in_adapter(adapters / "0", module);
}

Json find_in_integrity(const Place& at, const ModuleView& module) {
  return at.is_wanted() ? integrity_resource(at, module) : Json();
}

/// In a collection that has a member for each module.
Json find_in_modules(const Place& all, std::string_view type, const Snapshot& snapshot,
                     Json (*find_in_member)(const Place&, const ModuleView&)) {
  if (all.is_wanted()) {
    Json out = collection(all, type, snapshot.modules.size());
    for (std::size_t place = 0; place < snapshot.modules.size(); ++place) {
      out["Members"][place] = link((all / snapshot.modules[place].node).path);
    }
    return out;
  }
  for (const ModuleView& module : snapshot.modules) {
    if (const Place member = all / module.node; member.leads_to_wanted()) {
      return find_in_member(member, module);
    }
  }
  return nullptr;
}

Json service_root() {
  Json out = typed(fmt::format("{}/", root_path), "ServiceRoot");
  out["Id"] = "RootService";
  out["Name"] = "nimsim";
  out["RedfishVersion"] = "1.6.0";
  out["Chassis"] = link(chassis_path);
  out["ComponentIntegrity"] = link(integrity_path);
  out["SessionService"] = link(session_service_path);
  out["Links"]["Sessions"] = link(sessions_path);
  return out;
}

Json session_service() {
  return resource(
      {.path = std::string(session_service_path)}, "SessionService", "Session service",
      {{"SessionTimeout", Sessions::timeout.count()}, {"Sessions", link(sessions_path)}});
}

Json session_collection(const Sessions& sessions) {
  Json out = collection({.path = std::string(sessions_path)}, "SessionCollection", 0);
  out["Members@odata.count"] = sessions.all().size();
  for (const Session& session : sessions.all()) {
    out["Members"].push_back(link(path_of(session)));
  }
  return out;
}

Json odata_service() {
  Json out;
  out["@odata.context"] = metadata_path;
  out["value"].push_back(
      {{"name", "Service"}, {"kind", "Singleton"}, {"url", fmt::format("{}/", root_path)}});
  out["value"].push_back({{"name", "Chassis"}, {"kind", "Singleton"}, {"url", chassis_path}});
  out["value"].push_back(
      {{"name", "ComponentIntegrity"}, {"kind", "Singleton"}, {"url", integrity_path}});
  return out;
}

std::string metadata() {
  std::string references;
  for (const Schema& schema : schemas) {
    references += fmt::format(
        "  <edmx:Reference Uri=\"{}/{}_v1.xml\">\n"
        "    <edmx:Include Namespace=\"{}\"/>\n"
        "  </edmx:Reference>\n",
        schema_folder, schema.name, schema.name_space());
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<edmx:Edmx xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" Version="4.0">
{}  <edmx:DataServices>
    <Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="Service">
      <EntityContainer Name="Service" Extends="{}.ServiceContainer"/>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>
)",
                     references, schemas.front().name_space());
}

Document document_of(const Json& json) {
  Document document{json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"};
  if (const std::string type = json.value("@odata.type", ""); !type.empty()) {
    // The type is "#NAMESPACE.NAME".
    document.schema = fmt::format("{}/{}.json", schema_folder, type.substr(1, type.rfind('.') - 1));
  }
  return document;
}

}  // namespace

std::string path_of(const Session& session) {
  return fmt::format("{}/{}", sessions_path, session.id);
}

Document session_document(const Session& session) {
  return document_of(resource({.path = path_of(session)}, "Session", "Session",
                              {{"UserName", session.user}, {"Password", nullptr}}));
}

const Session* session_at(std::string_view path, const Sessions& sessions) {
  const auto found = std::ranges::find(sessions.all(), path, path_of);
  return found == sessions.all().end() ? nullptr : &*found;
}

std::optional<Document> resource_at(std::string_view path, const Snapshot& snapshot,
                                    const Sessions& sessions) {
  if (path == versions_path) {
    return document_of({{"v1", fmt::format("{}/", root_path)}});
  }
  if (path == root_path) {
    return document_of(service_root());
  }
  if (path == odata_path) {
    return document_of(odata_service());
  }
  if (path == metadata_path) {
    return Document{metadata(), "application/xml"};
  }
  if (path == session_service_path) {
    return document_of(session_service());
  }
  if (path == sessions_path) {
    return document_of(session_collection(sessions));
  }
  if (const Session* const session = session_at(path, sessions)) {
    return session_document(*session);
  }
  const Place integrity{path, std::string(integrity_path)};
  Json found =
      integrity.leads_to_wanted()
          ? find_in_modules(integrity, "ComponentIntegrityCollection", snapshot, find_in_integrity)
          : find_in_modules({path, std::string(chassis_path)}, "ChassisCollection", snapshot,
                            find_in_chassis);
  if (found.is_null()) {
    return std::nullopt;
  }
  oem_of(found)["SimulatedTimePs"] = snapshot.time.value;
  oem_of(found)["Final"] = snapshot.is_final;
  return document_of(found);
}

const ModuleView* module_signing_at(std::string_view path, const Snapshot& snapshot) {
  if (!path.ends_with(signing_action)) {
    return nullptr;
  }
  const auto found = std::ranges::find(snapshot.modules, path, signing_path_of);
  return found == snapshot.modules.end() ? nullptr : &*found;
}

Document signed_measurements_document(const ModuleView& module, const std::string& parameters) {
  Json out = signed_measurements(module, parameters);
  out["Certificate"] = certificate_link(module);
  return document_of(out);
}

bool is_public(std::string_view path) {
  return path == versions_path || path == root_path || path == odata_path || path == metadata_path;
}

Document error_document(std::string_view message_id, std::string_view message) {
  const std::string code = fmt::format("Base.1.16.{}", message_id);
  Json out;
  out["error"]["code"] = code;
  out["error"]["message"] = message;
  out["error"]["@Message.ExtendedInfo"].push_back({{"MessageId", code}, {"Resolution", message}});
  return document_of(out);
}

}  // namespace nim::telemetry::redfish
