#include "testbench/telemetry/redfish/service.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <boost/algorithm/string/replace.hpp>

#include "nim/sim/quantity_text.hpp"

namespace nim::telemetry::redfish {
namespace {

bool names_loopback(std::string host) {
  const std::size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string::npos && host[colon] == ':') {
    host.resize(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) {
    in6_addr address{};
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address) == 1 &&
           std::ranges::equal(address.s6_addr, in6addr_loopback.s6_addr);
  }
  std::array<std::uint8_t, 4> address{};
  return lower_case(host) == "localhost" ||
         (inet_pton(AF_INET, host.c_str(), address.data()) == 1 && address[0] == IN_LOOPBACKNET);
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
    case Status::body_too_large:
      return "PayloadTooLarge";
    case Status::internal_error:
      return "InternalError";
    case Status::not_implemented:
      return "QueryNotSupported";
    default:
      return "GeneralError";
  }
}

}  // namespace

Reply refusal(Status status, std::string_view why) {
  return {status, error_document(message_id_of(status), why)};
}

Reply answer(const Request& request, const Snapshot& snapshot, const Guard& guard) {
  // A web page whose own name has been pointed at 127.0.0.1 could otherwise read everything.
  if (!guard.token && !names_loopback(request.host)) {
    return refusal(Status::forbidden,
                   "Without a token, the Host header must be localhost or a loopback address.");
  }
  const Target target = split(request.target);
  if (!(request.only_reads && is_public(target.path)) && !guard.admits(token_in(request))) {
    return refusal(Status::unauthorized,
                   "Give the token as X-Auth-Token, as a Bearer token or as the Basic password.");
  }
  if (!request.odata_version.empty() && request.odata_version != "4.0") {
    return refusal(Status::precondition_failed, "OData-Version must be 4.0.");
  }
  std::optional<Document> document = resource_at(target.path, snapshot);
  if (!document) {
    return refusal(Status::not_found, "There is no resource at " + target.path);
  }
  if (!request.only_reads) {
    return refusal(Status::method_not_allowed, "The service is read-only: use GET or HEAD.");
  }
  // The standard has a service refuse these, and ignore any other parameter.
  if (target.has_odata_query) {
    return refusal(Status::not_implemented, "No query parameter that begins with $ is supported.");
  }
  return {Status::ok, std::move(*document)};
}

}  // namespace nim::telemetry::redfish
