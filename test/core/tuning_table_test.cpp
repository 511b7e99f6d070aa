// Instance names and tuning tables, which need no device.
#include <gmock/gmock.h>

#include <filesystem>
#include <wavetile/registry/tuning_table.hpp>

namespace wavetile::detail {
namespace {

using testing::ElementsAreArray;
using testing::HasSubstr;
namespace fs = std::filesystem;

constexpr const char* released = WAVETILE_TEST_DATA "/table_v1.csv";
constexpr const char* header =
    "# wavetile tuning table version 1\narch,device,m,n,k,batch,instance,split_k,speed\n";

TEST(InstanceName, SpellsOutThePolicyInComposableKernelsOrder) {
  constexpr ReadName name = read_name(
      "gemm_bf16_crrc_compv3_direct_interwave_True_False_True_False_256x128x64_4x2x1_32x16x16_"
      "multid_Relu_d2");
  static_assert(name.fault == nullptr);
  EXPECT_EQ(name.spec.policy, (Policy{{256, 128, 64},
                                      {4, 2, 1},
                                      {32, 16, 16},
                                      Pipeline::compv3,
                                      Scheduler::interwave,
                                      Epilogue::direct,
                                      {true, false, true},
                                      false}));
  const InputType input{ElementType::bf16};
  EXPECT_EQ(name.spec.signature,
            (Signature{{input, input, ElementType::bf16},
                       {Layout::col_major, Layout::row_major, Layout::row_major},
                       Functor::relu,
                       {2, {DKind::col_major, DKind::col_major}}}));
}

TEST(InstanceName, HasOneSpelling) {
  for (const auto& [given, written] :
       {std::pair{"GEMM_F16_RCR_DEFAULT", "gemm_fp16_rcr_default"},
        {"gemm_I8-i8-i32_RPR_default", "gemm_int8_rpr_default"},
        {"gemm_double_crr_default", "gemm_fp64_crr_default"},
        {"gemm_half-G128uint4Xf16Z-half_rcr_default", "gemm_fp16-g128uint4xfp16z-fp16_rcr_default"},
        {"gemm_oneint8-g0uint8xfp32zs-bf16_rcr_default", "gemm_oneint8-g0uint8zs-bf16_rcr_default"},
        {"gemm_bf16-nve2m1-bf16_rcr_default", "gemm_bf16-nvfp4-bf16_rcr_default"},
        {"gemm_e4m3-e4m3-fp16_rcr_default_precise", "gemm_fp8_rcr_default"},
        {"gemm_fp16-mxfp4-fp32_rcc_default_multid_add_D2",
         "gemm_fp16-mxfp4-fp32_rccc_default_multid_MultiDAdd_d2"},
        {"gemm_fp32_rcrnn_default_multid_Gelu_d2_split_bf16",
         "gemm_fp32_rcrn_default_multid_Gelu_d2_split_bf16"},
        {"gemm_linebf8_rrr_mem_default_intrawave_true_true_true_auto_64X64X0_0x0x0_0x0x0",
         "gemm_linebf8_rrr_mem_direct_intrawave_True_True_True_auto_64x64x0_0x0x0_0x0x0"}}) {
    ASSERT_EQ(read_name(given).fault, nullptr) << given;
    EXPECT_EQ(name_of(read_name(given).spec), written);
    EXPECT_EQ(read_name(written).spec, read_name(given).spec);
  }
}

TEST(InstanceName, AWrongOneHasAReason) {
  for (const auto& [name, reason] :
       {std::pair{"", "begin with gemm_"},
        {"gemm_int16_rcr_default", "the types must be"},
        {"gemm_fp16-g24int4-fp16_rcr_default", "a power of two"},
        {"gemm_fp16-g32fp8-fp16_rcr_default", "groups need an integer type"},
        {"gemm_fp16-mxfp4xbf16-fp16_rcr_default", "cannot be of that type"},
        {"gemm_fp16-int32_rcr_default", "int32 for int8 by int8"},
        {"gemm_fp64-fp32_rcr_default", "fp64 for fp64"},
        {"gemm_fp16_rpc_default", "E must be row-major"},
        {"gemm_mxfp16_rcr_default", "mx needs a narrow type"},
        {"gemm_fp16-bf16-fp32_rcr_default", "A and B cannot"},
        {"gemm_fp16_rc_default", "as in rcr"},
        {"gemm_fp16_rcrr_default", "there is none"},
        {"gemm_fp16_rcrnr_default_multid_Relu_d3", "one for each"},
        {"gemm_fp16_rcr_default_multid_Linear_d2", "at most one D"},
        {"gemm_fp16_rcr_default_multid_GeluGradient_d2", "takes one D"},
        {"gemm_fp16_rcr_default_multid_Relu_d5", "at most 4"},
        {"gemm_fp16_rcr_compv9", "pipeline"},
        {"gemm_fp16_rcr_mem_direct_auto_1_1_1_1_64x64", "2x2x1"},
        {"gemm_fp16_rcr_default_\"); evil(\"", "its end"}}) {
    ASSERT_NE(read_name(name).fault, nullptr) << name;
    EXPECT_THAT(read_name(name).fault, HasSubstr(reason));
  }
}

TuningTable released_table() {
  TuningTable table;
  EXPECT_EQ(table.read(released).message(), "");
  return table;
}

// This file must stay as it is, and open in every release.
TEST(TuningTable, Version1OpensWhole) {
  const TuningTable table = released_table();
  ASSERT_EQ(table.entries().size(), 4U);
  EXPECT_EQ(
      table.entries()[0],
      (TuningEntry{
          "gfx942", "Made-up device (A)", 784, 128, 512, 64,
          "gemm_fp16_ccc_compv4_cshuffle_intrawave_False_True_False_True_256x128x32_2x2x1_32x32x8",
          1, 1234.5}));
  EXPECT_EQ(table.entries()[1].split_k, stream_k);
  EXPECT_EQ(table.text(), read_text(released, 1));
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

TEST(TuningTable, ReadsAsPeopleSaveIt) {
  const TuningTable clean = released_table();
  const std::string text = clean.text();
  for (const std::string& variant :
       {"\xef\xbb\xbf" + text, replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"),
        replaced(text, "\n", ",,\n,,,\n\n"), replaced(replaced(text, ",", ";"), ".", ","),
        replaced(text, ",", "\t"), replaced(text, ",", " , "),
        concat("\"", replaced(replaced(text, ",", "\",\""), "\n", "\"\n\""), "\""),
        replaced(replaced(text, "gemm_", "GEMM_"), "split_k", "Split K"),
        replaced(text, ",512,", ",512.0,"), text.substr(0, text.size() - 1),
        concat(text, "# a remark\n", text)}) {
    TuningTable table;
    EXPECT_EQ(table.parse(variant).message(), "");
    EXPECT_THAT(table.entries(), ElementsAreArray(clean.entries())) << variant;
  }
}

TEST(TuningTable, ReadsSpeedsAsCountriesWriteThem) {
  for (const auto& [cell, speed] : {std::pair{"1,5", 1.5},
                                    {"1.234,5", 1234.5},
                                    {"1 234,5", 1234.5},
                                    {"1.234.567", 1234567},
                                    {"25,617", 25.617},
                                    {"1,5E+03", 1500}}) {
    TuningTable table;
    // The second row shows what the comma means.
    ASSERT_EQ(
        table
            .parse(concat(replaced(header, ",", ";"), "gfx942;x;1;2;3;1;gemm_fp16_rcr_default;0;",
                          cell, "\ngfx942;y;1;2;3;1;gemm_fp16_rcr_default;0;0,25\n"))
            .message(),
        "");
    EXPECT_EQ(table.entries()[0].speed, speed);
  }
}

constexpr const char* noted = R"(# wavetile tuning table version 1
# Top
arch,device,m,n,k,batch,instance,split_k,speed,owner,speed (old)
# Above
gfx942,x,1,2,3,1,gemm_fp16_rcr_default,0,5,Kim,"a 3"" fan,
and #2"
gfx942,y,1,2,3,1,gemm_fp16_rcr_default,0,6,,
# Bottom
)";

TEST(TuningTable, KeepsCommentsAndFurtherColumns) {
  TuningTable table;
  ASSERT_EQ(table.parse(noted).message(), "");
  EXPECT_EQ(table.text(), noted);
  ASSERT_TRUE(table.put({"gfx942", "x", 1, 2, 3, 1, "gemm_fp16_rcr_default", 0, 7}).ok());
  EXPECT_EQ(table.text(), replaced(noted, ",5,", ",7,"));
}

TEST(TuningTable, TakesAnothersNotesOnce) {
  TuningTable table;
  TuningTable other;
  ASSERT_TRUE(table.parse(noted).ok());
  ASSERT_TRUE(other
                  .parse(replaced(header, "arch", "owner,arch") +
                         "Lee,gfx942,x,1,2,3,1,gemm_fp16_rcr_default,0,1\n"
                         "Max,gfx942,z,1,2,3,1,gemm_fp16_rcr_default,0,1\n")
                  .ok());
  table.add_notes(other);
  table.add_notes(other);
  EXPECT_EQ(table.text(), replaced(noted, "Kim", "\"Kim; Lee\"") +
                              "# gfx942,z,1,2,3,1,gemm_fp16_rcr_default,0,1,Max\n");
}

TEST(TuningTable, AWrongFileIsNamedWithItsLineAndChangesNothing) {
  const std::string row = "gfx942,x,1,2,3,1,gemm_fp16_rcr_default,0,5\n";
  for (const auto& [text, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "t.csv:1: it is no tuning table"},
           {replaced(header, "version 1", "version 2"), "it has version 2, and this release"},
           {replaced(header, ",k,", ","), "the header row lacks k"},
           {header + replaced(row, ",3,", ",-3,"), "t.csv:3: k is '-3'"},
           {header + replaced(row, ",3,", ",3.5,"), "t.csv:3: k is '3.5'"},
           {header + replaced(row, ",3,", ",1,024,"), "t.csv:3: the row has 10 fields"},
           {header + replaced(row, "gfx942", "gfx1100"), "arch is 'gfx1100'"},
           {header + replaced(row, ",x,", ",a\\b,"), "device is 'a\\b'"},
           {header + replaced(row, "default", "fastest"), "the pipeline is unknown"},
           {header + replaced(row, ",5", ",nan"), "speed is 'nan'"},
           {header + replaced(row, ",x,", ",\"x,"), "t.csv:3: a quote is not closed"},
           {header + replaced(row, ",5", ",\"25,617\""),
            "t.csv:3: speed is '25,617', which is ambi"},
           {replaced(header + replaced(row, ",5", ",2.500"), ",", ";"), "'2.500', which is ambi"},
           {std::string("\xff\xfe#\0", 4), "save it as UTF-8"},
           {concat(header, row, "\n", replaced(row, ",5", ",6")),
            "t.csv:5: line 3 has another entry"}}) {
    TuningTable table = released_table();
    const Status status = table.parse(text, "t.csv");
    EXPECT_EQ(status.code(), StatusCode::invalid_file);
    EXPECT_THAT(status.message(), HasSubstr(message));
    EXPECT_EQ(table.entries().size(), 4U);
  }
}

TEST(TuningTable, HasOneEntryForEachDeviceKindAndSize) {
  TuningTable table;
  const TuningEntry entry{"gfx942", "x", 10, 20, 30, 1, "gemm_fp16_rrr_default"};
  ASSERT_TRUE(table.put(entry).ok());
  ASSERT_TRUE(table.put({"gfx942", "x", 20, 10, 30, 1, "gemm_fp16_ccc_default", 2}).ok());
  ASSERT_EQ(table.entries().size(), 1U) << "the transposed product is the same";
  EXPECT_EQ(table.find(entry)->split_k, 2);
  ASSERT_TRUE(table.put({"gfx942", "y", 10, 20, 30, 1, "gemm_fp16_rrr_default"}).ok());
  ASSERT_TRUE(table.put({"gfx942", "x", 10, 20, 30, 1, "gemm_bf16_rrr_default"}).ok());
  EXPECT_THAT(table.put({"gfx942", "x,y", 1, 1, 1, 1, entry.instance}).message(),
              HasSubstr("device is"));
  EXPECT_EQ(table.entries().size(), 3U);
}

TEST(TuningTable, IsWrittenWholeOrNotAtAll) {
  const fs::path directory = fs::path(testing::TempDir()) / concat("wavetile-table-", ::getpid());
  fs::create_directory(directory);
  const TuningTable table = released_table();
  ASSERT_TRUE(TuningTable().write(directory / "table.csv").ok());
  fs::create_symlink("table.csv", directory / "link.csv");
  fs::create_hard_link(directory / "table.csv", directory / "old.csv");

  ASSERT_TRUE(table.write(directory / "link.csv").ok());
  EXPECT_TRUE(fs::is_symlink(directory / "link.csv"));
  EXPECT_EQ(read_text(directory / "table.csv", 1), table.text());
  EXPECT_EQ(read_text(directory / "old.csv", 1), header)
      << "a reader of the old file saw it change";
  const Status status = table.write(directory / "absent" / "table.csv");
  EXPECT_EQ(status.code(), StatusCode::file_error);
  EXPECT_THAT(status.message(), HasSubstr("absent/table.csv: cannot write: No such file"));
  EXPECT_EQ(TuningTable().read(directory).code(), StatusCode::file_error);
  EXPECT_EQ(fs::remove_all(directory), 4U) << "a draft was left behind";
}

}  // namespace
}  // namespace wavetile::detail
