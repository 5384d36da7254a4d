// How the delivery headers read in a log or a ladder.
#pragma once

#include <bit>
#include <string>

#include <fmt/core.h>

#include "nim/wire/headers.hpp"

namespace nim::wire {

/// Such as " #7 resent" or " for #9, all before #7 and 2 more". Empty if there are none.
[[nodiscard]] inline std::string delivery_text(const TransportHeaders& headers) {
  if (const std::optional<DeliveryHeader>& header = headers.delivery) {
    return fmt::format(" #{}{}", header->number.value(), header->resent ? " resent" : "");
  }
  const std::optional<Receipt>& receipt = headers.receipt;
  if (!receipt) {
    return "";
  }
  const int early = std::popcount(receipt->bitmap);
  return fmt::format("{} for {}{}#{}, all before #{}{}",
                     headers.opcode == Opcode::receipt ? "" : " with receipt",
                     receipt->trimmed ? "trimmed " : "", receipt->of_responses ? "response " : "",
                     receipt->number.value(), receipt->cumulative.value(),
                     early > 0 ? fmt::format(" and {} more", early) : "");
}

}  // namespace nim::wire
