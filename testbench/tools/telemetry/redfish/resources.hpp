// The Redfish resources, as views of one snapshot. It knows nothing of HTTP.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "testbench/tools/telemetry/redfish/sessions.hpp"
#include "testbench/tools/telemetry/snapshot.hpp"

namespace nim::telemetry::redfish {

inline constexpr std::string_view sessions_path = "/redfish/v1/SessionService/Sessions";

struct Document {
  std::string text;  ///< In UTF-8.
  std::string_view media_type = "application/json";
  std::string schema;  ///< The address of its JSON Schema, if it has a type.
};

/// `path` has no query, and no slash at its end.
[[nodiscard]] std::optional<Document> resource_at(std::string_view path, const Snapshot& snapshot,
                                                  const Sessions& sessions);

[[nodiscard]] std::string path_of(const Session& session);
[[nodiscard]] Document session_document(const Session& session);
/// Null if none is there.
[[nodiscard]] const Session* session_at(std::string_view path, const Sessions& sessions);

/// The module whose action SPDMGetSignedMeasurements is at `path`, or null.
[[nodiscard]] const ModuleView* module_signing_at(std::string_view path, const Snapshot& snapshot);
/// Of a module that has booted. Throws `BadParameter`.
[[nodiscard]] Document signed_measurements_document(const ModuleView& module,
                                                    const std::string& parameters);

/// Whether the standard lets anybody read it.
[[nodiscard]] bool is_public(std::string_view path);

/// `message_id` is of the Base registry, and takes no arguments. `message` may hold any bytes.
[[nodiscard]] Document error_document(std::string_view message_id, std::string_view message);

}  // namespace nim::telemetry::redfish
