#include "nim/wire/icrc.hpp"

#include <isa-l/crc.h>

#include <array>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "delivery_fields.hpp"
#include "layout.hpp"
#include "nim/wire/rocev2_only.hpp"

namespace nim::wire {
namespace {

/// Eight bytes of ones stand in for InfiniBand's local route header.
constexpr std::size_t lead_bytes = 8;

/// The lead and the headers through the BTH, with ones in every field that may change in flight.
template <IpVersion Version>
constexpr auto variant_fields() {
  constexpr std::size_t ip = lead_bytes;
  constexpr std::size_t udp = ip + ip_header_bytes(Version);
  constexpr std::size_t transport = udp + udp_header_bytes;
  std::array<std::uint8_t, transport + bth_bytes> mask{};
  const auto set = [&mask](std::size_t offset, std::size_t count) {
    for (std::uint8_t& byte : std::span{mask}.subspan(offset, count)) {
      byte = 0xFF;
    }
  };
  set(0, lead_bytes);
  if (Version == IpVersion::v4) {
    set(ip + 1, 1);   // type of service
    set(ip + 8, 1);   // time to live
    set(ip + 10, 2);  // checksum
  } else {
    mask[ip] = 0x0F;  // traffic class and flow label
    set(ip + 1, 3);
    set(ip + 7, 1);  // hop limit
  }
  set(udp + 6, 2);        // checksum
  set(transport + 4, 1);  // FECN, BECN and reserved bits
  return mask;
}

template <IpVersion Version, bool SkipsTelemetry>
std::uint32_t masked_crc(std::span<const std::uint8_t> packet) {
  static constexpr auto mask = variant_fields<Version>();
  constexpr std::size_t header_bytes = mask.size() - lead_bytes;
  if (packet.size() < header_bytes) {
    throw std::length_error("an ICRC needs the IP, UDP and base transport headers");
  }
  // By words: the CRC's wide loads would otherwise wait for as many stores of single bytes.
  auto headers = std::bit_cast<std::array<std::uint32_t, mask.size() / word_bytes>>(mask);
#pragma GCC unroll 16
  for (std::size_t at = 0; at < header_bytes; at += word_bytes) {
    std::uint32_t word = 0;
    std::memcpy(&word, &packet[at], word_bytes);
    headers[(lead_bytes + at) / word_bytes] |= word;
  }
  const auto masked = std::bit_cast<std::array<std::uint8_t, mask.size()>>(headers);
  auto rest = packet.subspan(header_bytes);
  std::uint32_t crc = crc32_gzip_refl(0, masked.data(), masked.size());
  // Switches write there, and sealing the packet afresh would hide earlier damage.
  if (const std::size_t telemetry =
          SkipsTelemetry ? delivery::telemetry_offset(packet.subspan(header_bytes - bth_bytes)) : 0)
      [[unlikely]] {
    crc = crc32_gzip_refl(crc, rest.data(), telemetry - bth_bytes);
    rest = rest.subspan(telemetry - bth_bytes + delivery::telemetry_bytes);
  }
  return rest.empty() ? crc : crc32_gzip_refl(crc, rest.data(), rest.size());
}

}  // namespace

std::uint32_t compute_icrc(IpVersion version, std::span<const std::uint8_t> packet) {
  return version == IpVersion::v4 ? masked_crc<IpVersion::v4, true>(packet)
                                  : masked_crc<IpVersion::v6, true>(packet);
}

std::uint32_t icrc_as_rocev2(IpVersion version, std::span<const std::uint8_t> packet) {
  return version == IpVersion::v4 ? masked_crc<IpVersion::v4, false>(packet)
                                  : masked_crc<IpVersion::v6, false>(packet);
}

}  // namespace nim::wire
