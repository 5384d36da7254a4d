#include "testbench/tools/telemetry/redfish/service.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "nim/sim/quantity_text.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/tools/telemetry/access.hpp"
#include "testbench/tools/telemetry/redfish/integrity.hpp"

namespace nim::telemetry::redfish {
namespace {

bool names_loopback(std::string host) {
  const std::size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string::npos && host[colon] == ':') {
    host.resize(colon);
  }
  if (host.find(':') != std::string::npos) {
    return host.starts_with('[') && host.ends_with(']') &&
           is_loopback(host.substr(1, host.size() - 2));
  }
  return lower_case(host) == "localhost" || is_loopback(host);
}

/// Of "user:password" in Base64; empty if it is not that.
std::string password_in(std::string_view credentials) {
  const std::vector<unsigned char> coded(credentials.begin(), credentials.end());
  std::vector<unsigned char> plain(coded.size());
  const int length = EVP_DecodeBlock(plain.data(), coded.data(), static_cast<int>(coded.size()));
  // OpenSSL gives a zero byte for each sign of padding.
  const auto padding = static_cast<int>(std::ranges::count(coded, '='));
  if (length <= padding) {
    return {};
  }
  const std::string text(plain.begin(), plain.begin() + (length - padding));
  const std::size_t colon = text.find(':');
  return colon == std::string::npos ? std::string() : text.substr(colon + 1);
}

std::string token_in(const Request& request) {
  const std::string& header = request.authorization;
  const std::size_t space = header.find(' ');
  const std::size_t start = header.find_first_not_of(' ', space);
  if (!request.auth_token.empty() || start == std::string::npos) {
    return request.auth_token;
  }
  const std::string scheme = lower_case(header.substr(0, space));
  if (scheme == "basic") {
    return password_in(header.substr(start));
  }
  return scheme == "bearer" ? header.substr(start) : std::string();
}

bool is_another_charset(const std::string& parameter) {
  return parameter.starts_with("charset=") && parameter != "charset=utf-8";
}

bool is_zero_weight(const std::string& parameter) {
  return parameter.starts_with("q=0") && parameter.find_first_not_of("0.", 2) == std::string::npos;
}

/// Whether a client that sent this Accept header, or none, takes the media type in UTF-8
/// (RFC 9110, 12.5.1).
bool accepts(std::string_view header, std::string_view media_type) {
  std::string text = lower_case(header);
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\t' || letter == '"'; });
  const std::string type(media_type);
  // The most specific range that fits decides.
  for (const std::string& fit :
       std::array<std::string, 3>{type, type.substr(0, type.find('/')) + "/*", "*/*"}) {
    for (const std::string& range : scenario::pieces_of(text, ",")) {
      const std::vector<std::string> parts = scenario::pieces_of(range, ";");
      if (parts.front() == fit && std::ranges::none_of(parts, is_another_charset)) {
        return std::ranges::none_of(parts, is_zero_weight);
      }
    }
  }
  return text.empty();
}

struct Target {
  std::string path;
  bool has_odata_query = false;
};

Target split(std::string target) {
  // The only character of ours that a client may have escaped.
  boost::replace_all(target, "%24", "$");
  const std::size_t query = target.find('?');
  std::string path = target.substr(0, query);
  if (path.size() > 1 && path.ends_with('/')) {
    path.pop_back();
  }
  return {std::move(path), target.find("?$", query) != std::string::npos ||
                               target.find("&$", query) != std::string::npos};
}

std::string_view message_id_of(Status status) {
  switch (status) {
    case Status::unauthorized:
      return "NoValidSession";
    case Status::method_not_allowed:
      return "OperationNotAllowed";
    case Status::conflict:
      return "OperationFailed";
    case Status::body_too_large:
      return "PayloadTooLarge";
    case Status::internal_error:
      return "InternalError";
    case Status::not_implemented:
      return "QueryNotSupported";
    case Status::unavailable:
      return "SessionLimitExceeded";
    default:
      return "GeneralError";
  }
}

bool reads(const Request& request) { return request.method == "GET" || request.method == "HEAD"; }

/// The method that a resource takes besides those, if any.
std::string change_allowed_at(std::string_view path, const Guard& guard, const Sessions& sessions) {
  if (path == sessions_path && guard.tls) {
    return "POST";
  }
  return session_at(path, sessions) != nullptr ? "DELETE" : "";
}

Reply log_in(const Request& request, const Guard& guard, Sessions& sessions) {
  auto body = nlohmann::json::parse(request.body, nullptr, false);
  if (!body.is_object() || !body["UserName"].is_string() || !body["Password"].is_string()) {
    return refusal(Status::bad_request,
                   "The body must be a JSON object with the strings UserName and Password.");
  }
  if (!guard.admits(body["Password"].get<std::string>())) {
    return refusal(Status::unauthorized, "The Password must be the token.");
  }
  const Session* const session = sessions.open(body["UserName"].get<std::string>(), request.time);
  if (session == nullptr) {
    return refusal(Status::unavailable,
                   fmt::format("{} sessions are open already: DELETE one.", Sessions::most));
  }
  return {.status = Status::created,
          .document = session_document(*session),
          .location = path_of(*session),
          .auth_token = session->token};
}

Reply wrong_method(const std::string& allow, std::string_view why = "") {
  Reply reply = refusal(Status::method_not_allowed,
                        why.empty() ? fmt::format("This resource allows only {}.", allow) : why);
  reply.allow = allow;
  return reply;
}

/// For a request that asks for its answer in a form that there is not.
std::optional<Reply> wrong_form(const Request& request, const Target& target,
                                std::string_view media_type) {
  // The standard has a service refuse these, and ignore any other parameter.
  if (target.has_odata_query) {
    return refusal(Status::not_implemented, "No query parameter that begins with $ is supported.");
  }
  if (request.method != "DELETE" && !accepts(request.accept, media_type)) {
    return refusal(Status::not_acceptable,
                   fmt::format("The Accept header must allow {} in UTF-8.", media_type));
  }
  return std::nullopt;
}

// These two are for a client that has been admitted, and a target that is there.

Reply carry_out(const Request& request, const Target& target, Document document, const Guard& guard,
                Sessions& sessions) {
  const std::string change = change_allowed_at(target.path, guard, sessions);
  const std::string allow = change.empty() ? "GET, HEAD" : "GET, HEAD, " + change;
  if (!reads(request) && request.method != change) {
    const bool lacks_tls = request.method == "POST" && target.path == sessions_path;
    return wrong_method(allow,
                        lacks_tls ? "A login needs TLS: serve with --tls-cert and --tls-key." : "");
  }
  if (std::optional<Reply> refused = wrong_form(request, target, document.media_type)) {
    return *std::move(refused);
  }
  if (request.method == "DELETE") {
    sessions.close(*session_at(target.path, sessions));
    return {Status::no_content};
  }
  return request.method == "POST" ? log_in(request, guard, sessions)
                                  : Reply{Status::ok, std::move(document), allow};
}

Reply sign_measurements(const Request& request, const Target& target, const ModuleView& module) {
  if (request.method != "POST") {
    return wrong_method("POST");
  }
  if (std::optional<Reply> refused = wrong_form(request, target, Document().media_type)) {
    return *std::move(refused);
  }
  if (module.boot.is_refused()) {
    return refusal(Status::conflict, fmt::format("Node {} did not boot, so it has no key: {}.",
                                                 module.node, module.boot.reason));
  }
  try {
    return {Status::ok, signed_measurements_document(module, request.body)};
  } catch (const BadParameter& bad) {
    return refusal(Status::bad_request, bad.what());
  }
}

}  // namespace

Reply refusal(Status status, std::string_view why) {
  return {status, error_document(message_id_of(status), why)};
}

Reply answer(const Request& request, const Snapshot& snapshot, const Guard& guard,
             Sessions& sessions) {
  // A web page whose own name has been pointed at 127.0.0.1 could otherwise read everything.
  if (!guard.token && !names_loopback(request.host)) {
    return refusal(Status::forbidden,
                   "Without a token, the Host header must be localhost or a loopback address.");
  }
  Target target = split(request.target);
  // To the standard, a POST to a collection's Members is one to the collection.
  if (request.method == "POST" && target.path == fmt::format("{}/Members", sessions_path)) {
    target.path = sessions_path;
  }
  // A login has its credentials in its body.
  const bool is_open = (reads(request) && is_public(target.path)) ||
                       (request.method == "POST" && target.path == sessions_path);
  sessions.expire(request.time);
  if (!sessions.use(request.auth_token, request.time) && !is_open &&
      !guard.admits(token_in(request))) {
    return refusal(Status::unauthorized,
                   "Give the token as X-Auth-Token, as a Bearer token or as the Basic password.");
  }
  if (!request.odata_version.empty() && request.odata_version != "4.0") {
    return refusal(Status::precondition_failed, "OData-Version must be 4.0.");
  }
  if (const ModuleView* const module = module_signing_at(target.path, snapshot)) {
    return sign_measurements(request, target, *module);
  }
  std::optional<Document> document = resource_at(target.path, snapshot, sessions);
  if (!document) {
    return refusal(Status::not_found, "There is no resource at " + target.path);
  }
  return carry_out(request, target, std::move(*document), guard, sessions);
}

}  // namespace nim::telemetry::redfish
