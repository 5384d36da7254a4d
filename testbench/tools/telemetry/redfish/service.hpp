// Decides what a request gets: who may read or log in, and which error tells the others why not.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "testbench/tools/telemetry/redfish/resources.hpp"
#include "testbench/tools/telemetry/server.hpp"

namespace nim::telemetry::redfish {

enum class Status : std::uint16_t {
  ok = 200,
  created = 201,
  no_content = 204,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  not_acceptable = 406,
  request_timeout = 408,
  conflict = 409,
  precondition_failed = 412,
  body_too_large = 413,
  header_too_large = 431,
  internal_error = 500,
  not_implemented = 501,
  unavailable = 503
};

/// A header that was not sent is empty.
struct Request {
  std::string method;
  std::string target;
  std::string host;
  std::string authorization;
  std::string auth_token;
  std::string odata_version;
  std::string accept;
  std::string body;
  Moment time;
};

struct Reply {
  Status status = Status::ok;
  Document document;
  std::string allow;  ///< The resource's methods, after a read or a wrong method.
  // Of a new session.
  std::string location;
  std::string auth_token;
};

[[nodiscard]] Reply answer(const Request& request, const Snapshot& snapshot, const Guard& guard,
                           Sessions& sessions);

[[nodiscard]] Reply refusal(Status status, std::string_view why);

}  // namespace nim::telemetry::redfish
