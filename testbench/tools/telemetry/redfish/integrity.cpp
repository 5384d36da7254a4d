#include "testbench/tools/telemetry/redfish/integrity.hpp"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <set>
#include <vector>

#include <fmt/core.h>
#include <boost/algorithm/hex.hpp>

#include "testbench/scenario/user_text.hpp"
#include "testbench/system/boots.hpp"
#include "testbench/tools/telemetry/spdm/blocks.hpp"
#include "testbench/tools/telemetry/spdm/responder.hpp"

namespace nim::telemetry::redfish {
namespace {

using trust::ByteString;

constexpr std::string_view hash_name = "TPM_ALG_SHA_384";

std::string_view type_name_of(spdm::Measured type) {
  switch (type) {
    case spdm::Measured::rom:
      return "ImmutableROM";
    case spdm::Measured::firmware:
      return "MutableFirmware";
    case spdm::Measured::hardware_configuration:
      return "HardwareConfiguration";
    case spdm::Measured::firmware_configuration:
      return "FirmwareConfiguration";
    case spdm::Measured::security_version:
      break;
  }
  return "MutableFirmwareSecurityVersionNumber";
}

ByteString nonce_in(const Json& parameters) {
  if (!parameters.contains("Nonce")) {
    return trust::random_bytes(spdm::nonce_bytes);
  }
  const Json& given = parameters.at("Nonce");
  const std::string text = given.is_string() ? given.get<std::string>() : "";
  if (text.size() != 2 * spdm::nonce_bytes ||
      !std::ranges::all_of(text, [](unsigned char digit) { return std::isxdigit(digit) != 0; })) {
    throw BadParameter("Nonce must be a string of 64 hexadecimal digits.");
  }
  ByteString nonce;
  boost::algorithm::unhex(text, std::back_inserter(nonce));
  return nonce;
}

ByteString indices_in(const Json& parameters, std::size_t blocks) {
  const Json all = Json::array({spdm::all_blocks});
  const Json given = parameters.value("MeasurementIndices", all);
  const auto is_index = [&](const Json& index) {
    return index.is_number_unsigned() && (index.get<std::uint64_t>() <= blocks || given == all);
  };
  if (!given.is_array() || given.empty() || !std::ranges::all_of(given, is_index) ||
      given.get<std::set<unsigned>>().size() != given.size()) {
    throw BadParameter(fmt::format(
        "MeasurementIndices must be [255], or an array of different numbers from 0 to {}.",
        blocks));
  }
  return given.get<ByteString>();
}

Json parameters_in(const std::string& body) {
  constexpr int deepest = 2;
  const auto refuse_depth = [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    if (depth > deepest) {
      throw BadParameter("The body is nested more deeply than any parameter.");
    }
    return true;
  };
  Json parameters = body.empty() ? Json::object() : Json::parse(body, refuse_depth, false);
  if (!parameters.is_object()) {
    throw BadParameter("The body must be a JSON object.");
  }
  for (const auto& item : parameters.items()) {
    if (item.key() != "Nonce" && item.key() != "SlotId" && item.key() != "MeasurementIndices") {
      throw BadParameter(
          fmt::format("{} is no parameter; there are Nonce, SlotId and MeasurementIndices.",
                      scenario::excerpt(item.key())));
    }
  }
  if (parameters.value("SlotId", Json(0)) != 0) {
    throw BadParameter("SlotId must be 0, the only slot with a certificate.");
  }
  return parameters;
}

ByteString spdm_request(spdm::Code code, std::uint8_t param1 = 0, std::uint8_t param2 = 0) {
  return {code == spdm::Code::get_version ? spdm::version_1_0 : spdm::version_1_2,
          static_cast<std::uint8_t>(code), param1, param2};
}

std::vector<ByteString> opening_requests() {
  constexpr std::size_t algorithms_bytes = 32;
  ByteString capabilities = spdm_request(spdm::Code::get_capabilities);
  trust::append_number(capabilities, 0, 8);  // It has none of its own.
  trust::append_number(capabilities, spdm::longest_message, 4);
  trust::append_number(capabilities, spdm::longest_message, 4);
  ByteString algorithms = spdm_request(spdm::Code::negotiate_algorithms);
  trust::append_number(algorithms, algorithms_bytes, 2);
  trust::append_number(algorithms, spdm::dmtf_measurements, 2);
  trust::append_number(algorithms, spdm::ecdsa_p384, 4);
  trust::append_number(algorithms, spdm::sha_384, 4);
  algorithms.resize(algorithms_bytes);
  return {spdm_request(spdm::Code::get_version), capabilities, algorithms};
}

}  // namespace

void add_boot(const trust::Boot& boot, Json& resource) {
  Json& status = resource["Status"];
  status["State"] = boot.is_refused() ? "UnavailableOffline" : "Enabled";
  status["Health"] = boot.is_refused() ? "Critical" : "OK";
  if (boot.is_refused()) {
    status["Conditions"].push_back(
        {{"MessageId", "ResourceEvent.1.3.ResourceErrorsDetected"},
         {"MessageArgs", Json::array({"Status", "secure boot refused: " + boot.reason})},
         {"Severity", "Critical"}});
  }
  system::describe_boot(boot, oem_of(resource)["Boot"]);
}

Json certificate_properties(const ModuleView& module) {
  const trust::Identity identity =
      trust::identity_of(trust::Vendor(module.seed), module.node, module.boot);
  std::string leaf_first;
  for (const ByteString& certificate : identity.chain) {
    leaf_first.insert(0, trust::pem_of(certificate));
  }
  return {{"CertificateType", "PEMchain"},
          {"CertificateString", leaf_first},
          {"CertificateUsageTypes", Json::array({"Device"})},
          {"SPDM", {{"SlotId", 0}}}};
}

Json measurement_set(const trust::Boot& boot) {
  const std::vector<spdm::Block> blocks = spdm::blocks_of(boot, spdm::version_1_2);
  Json set{{"MeasurementSpecification", "DMTF"},
           {"MeasurementSummary", trust::base64_of(trust::sha384(record_of(blocks)))},
           {"MeasurementSummaryHashAlgorithm", hash_name},
           {"MeasurementSummaryType", "All"}};
  for (const spdm::Block& block : blocks) {
    Json entry{{"MeasurementIndex", block.index},
               {"MeasurementType", type_name_of(block.type)},
               {"PartofSummaryHash", true}};
    if (block.is_raw()) {
      entry["SecurityVersionNumber"] = fmt::format("{:016x}", boot.security_version);
    } else {
      entry["Measurement"] = trust::base64_of(block.value);
      entry["MeasurementHashAlgorithm"] = hash_name;
    }
    set["Measurements"].push_back(std::move(entry));
  }
  return set;
}

Json signed_measurements(const ModuleView& module, const std::string& body) {
  const Json parameters = parameters_in(body);
  std::vector<ByteString> requests = opening_requests();
  for (const std::uint8_t index :
       indices_in(parameters, spdm::blocks_of(module.boot, spdm::version_1_2).size())) {
    requests.push_back(spdm_request(spdm::Code::get_measurements, 0, index));
  }
  ByteString& last = requests.back();
  last.at(2) = spdm::wants_signature;
  trust::append(last, nonce_in(parameters));
  last.push_back(0);  // The slot.

  spdm::Responder responder(module.seed, module.node, module.boot);
  ByteString transcript;
  for (const ByteString& request : requests) {
    trust::append(transcript, request);
    trust::append(transcript, responder.answer(request));
  }
  return {{"SignedMeasurements", trust::base64_of(transcript)},
          {"Version", "1.2"},
          {"HashingAlgorithm", hash_name},
          {"SigningAlgorithm", "TPM_ALG_ECDSA_ECC_NIST_P384"}};
}

}  // namespace nim::telemetry::redfish
