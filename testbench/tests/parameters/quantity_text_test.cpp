#include "nim/sim/quantity_text.hpp"

#include <cstdint>
#include <random>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "nim/sim/input_error.hpp"

namespace nim {
namespace {

using testing::HasSubstr;

template <class Parse>
std::string refusal(Parse parse, std::string_view text) {
  try {
    static_cast<void>(parse(text));
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(QuantityText, TimesAreExact) {
  EXPECT_EQ(parse_time("1us"), parse_time("1000000ps"));
  EXPECT_EQ(parse_time("1000000000001ps").value, 1'000'000'000'001U);
  EXPECT_EQ(parse_time("999999.999999999999s").value, 999'999'999'999'999'999U);
  EXPECT_EQ(parse_time("18446744073709551615ps"), Time::never());
  for (const char* text : {"1.2us", "1.2 µs", "1.2\u00A0μs", " 1200 NS ", "1.2e-6s", ".0012ms",
                           "+1_200ns", "1.20000000000000000000000000000000us"}) {
    EXPECT_EQ(parse_time(text), 1200_ns) << text;
  }
}

TEST(QuantityText, RatesAreReadAsPeopleTypeThem) {
  for (const char* text :
       {"400Gbps", "400G", "400g", "400 Gb/s", "400gbps", "400 Gbit/s", "400GbE", "0.4Tbps",
        "50GB/s", "50 GBps", "400000 Mbps", "4e11bps", "400 Gigabit/s", "50 gigabytes/sec"}) {
    EXPECT_EQ(parse_rate(text), 400_Gbps) << text;
  }
}

TEST(QuantityText, SizesTellDecimalFromBinary) {
  EXPECT_EQ(parse_bytes("512KiB").value, 524'288U);
  EXPECT_EQ(parse_bytes("0.5 mib").value, 524'288U);
  EXPECT_EQ(parse_bytes("20MB").value, 20'000'000U);
  EXPECT_EQ(parse_bytes("1.5kB"), 1500_B);
  EXPECT_EQ(parse_bytes("64"), 64_B);
  EXPECT_EQ(parse_bytes("64 bytes"), 64_B);
  EXPECT_EQ(parse_bytes("4 kbytes"), 4000_B);
  EXPECT_EQ(parse_bytes("1 Megabyte"), 1'000'000_B);
  EXPECT_EQ(parse_bytes("4 kibibytes"), 4096_B);
  EXPECT_THAT(refusal(parse_bytes, "1 millibyte"), HasSubstr("unknown unit"));
  EXPECT_THAT(refusal(parse_bytes, "1 megabit"), HasSubstr("unknown unit"));
  EXPECT_EQ(parse_bytes("0x1000"), 4_KiB);
}

TEST(QuantityText, OtherKindsHaveTheirUnits) {
  EXPECT_EQ(parse_frequency("250MHz"), 250_MHz);
  EXPECT_EQ(parse_frequency("0.25 ghz"), 250_MHz);
  EXPECT_EQ(parse_length("3m"), 3_m);
  EXPECT_EQ(parse_length("0.5km"), 500_m);
  EXPECT_EQ(parse_cycles("12"), 12_cycles);
  EXPECT_EQ(parse_integer("0xFF_FFFF"), 16'777'215U);
  EXPECT_EQ(parse_integer("1e6"), 1'000'000U);
}

TEST(QuantityText, ABareNumberLacksItsUnit) {
  EXPECT_THAT(refusal(parse_time, "1000000"), HasSubstr("no unit"));
  EXPECT_THAT(refusal(parse_time, "0"), HasSubstr("no unit"));
  EXPECT_THAT(refusal(parse_rate, "400"), HasSubstr("no unit"));
  EXPECT_THAT(refusal(parse_frequency, "1e9"), HasSubstr("no unit"));
  EXPECT_THAT(refusal(parse_length, "3"), HasSubstr("no unit"));
  EXPECT_THAT(refusal(parse_cycles, "3ns"), HasSubstr("unknown unit"));
  EXPECT_THAT(refusal(parse_time, "3GHz"), HasSubstr("unknown unit"));
}

TEST(QuantityText, WhatIsAmbiguousIsNamed) {
  EXPECT_THAT(refusal(parse_bytes, "1Gb"), HasSubstr("bits or bytes"));
  EXPECT_THAT(refusal(parse_bytes, "1Gib"), HasSubstr("bits or bytes"));
  EXPECT_THAT(refusal(parse_rate, "50GB"), HasSubstr("bits or bytes"));
  EXPECT_THAT(refusal(parse_rate, "400GBPS"), HasSubstr("bits or bytes"));
  EXPECT_THAT(refusal(parse_bytes, "4K"), HasSubstr("1024"));
  EXPECT_THAT(refusal(parse_time, "1,200us"), HasSubstr("comma"));
}

TEST(QuantityText, NothingIsRoundedOrWrapped) {
  EXPECT_THAT(refusal(parse_time, "0.5ps"), HasSubstr("whole number of picoseconds"));
  EXPECT_THAT(refusal(parse_bytes, "1.5B"), HasSubstr("whole number of bytes"));
  EXPECT_THAT(refusal(parse_integer, "1e-999999999999"), HasSubstr("whole number"));
  EXPECT_THAT(refusal(parse_time, "-1ns"), HasSubstr("negative"));
  for (const char* text :
       {"18446744073709551616", "16777216TiB", "1e999999999999", "0x10000000000000000"}) {
    EXPECT_THAT(refusal(parse_bytes, text), HasSubstr("too large")) << text;
  }
  for (const char* text : {"", ".", "ns", "nan", "0x", "1 2", "1.2.3", "1_"}) {
    EXPECT_NE(refusal(parse_integer, text), "accepted") << text;
  }
}

TEST(QuantityText, PrintsInTheNaturalUnit) {
  EXPECT_EQ(to_text(62'500_ps), "62.5ns");
  EXPECT_EQ(to_text(Time{1'000'000'000'001}), "1.000000000001s");
  EXPECT_EQ(to_text(512_KiB), "512KiB");
  EXPECT_EQ(to_text(20'000'000_B), "20MB");
  EXPECT_EQ(to_text(4224_B), "4224B");
  EXPECT_EQ(to_text(204'800_Mbps), "204.8Gbps");
  EXPECT_EQ(to_text(250_MHz), "250MHz");
  EXPECT_EQ(to_text(Length{100}), "0.1m");
}

template <class Q>
void expect_round_trips(Q (*parse)(std::string_view)) {
  std::mt19937_64 random(4791);
  for (int i = 0; i < 3000; ++i) {
    // Values of every magnitude, many of them round in base 10 or base 2.
    const std::uint64_t digits = random() >> (random() % 64);
    const std::uint64_t step = i % 2 == 0 ? 1000 : 1024;
    Q value{digits};
    for (std::uint64_t steps = random() % 5; steps > 0; --steps) {
      value = value * step;
    }
    ASSERT_EQ(parse(to_text(value)).value, value.value) << to_text(value);
  }
}

TEST(QuantityText, WhatIsPrintedParsesBack) {
  expect_round_trips(parse_time);
  expect_round_trips(parse_cycles);
  expect_round_trips(parse_bytes);
  expect_round_trips(parse_rate);
  expect_round_trips(parse_frequency);
  expect_round_trips(parse_length);
}

}  // namespace
}  // namespace nim
