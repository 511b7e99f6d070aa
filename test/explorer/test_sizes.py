"""Files of sizes: people's own, and those of AITER, TunableOp, rocBLAS and hipBLASLt."""

import re

import pytest
from explorer import DATA, explore, refusal, written


def shown(path):
    """Each size as in `10x20x30x1 fp16 rcr name`."""
    lines = explore("show", path).stdout.splitlines()
    return [re.sub(r" \w+=", "x", " ".join(line.split())).removeprefix("m=") for line in lines]


TUNABLE_OP = """\
Validator,PT_VERSION,2.9.0
GemmTunableOp_float_NT,nt_10_20_30,Default,0.1
GemmStridedBatchedTunableOp_Half_TN,tn_10_20_30_B_4_ld_30_30_10,Gemm_Rocblas_7,0.2
GemmAndBiasTunableOp_BFloat16_TN,tn_10_20_30_ld_30_30_10
GemmTunableOp_double_NN,nn_10_20_30_ld_10_30_10
ScaledGemmTunableOp_Float8_e5m2fnuz_Float8_e4m3fnuz_BFloat16_TN,tn_16_32_64_ld_64_64_16_rw_0_bias_None
ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN,tn_16_32_64_ld_64_64_16_rw_1_bias_None
"""

COMMANDS = """\
loading the model
[rank 0] ./rocblas-bench -f gemm -r h --transposeA T --transposeB N -m 10 -n 20 -k 30 --alpha -1
      7 ./rocblas-bench -f gemm -r h --transposeA T --transposeB N -m 10 -n 20 -k 30 --alpha -1
./rocblas-bench -f gemv -r f32_r --transposeA N -m 10 -n 20
./rocblas-bench -f gemm -r f64_c -m 10 -n 20 -k 30
# ./rocblas-bench -f gemm -m 1 -n 1 -k 1
rocblas-bench --function=gemm_batched --sizem 10 --sizen 20 --sizek 30 \\
  --batch_count 4 > out.txt
./rocblas-bench -f gemm_ex3 -m 16 -n 32 -k 64 --a_type f8_r --b_type bf8_r --d_type f32_r
hipblaslt-bench -m 16 -n 32 -k 64 --transA T --a_type f4_r --b_type f4_r \\
  --d_type bf16_r --scaleA 3 --scaleB 3
hipblaslt-bench --grouped_gemm -m 1 -n 2 -k 3 -m 4 -n 5 -k 6
"""

MAPS = """\
- {rocblas_function: rocblas_sgemm_batched, transB: T, M: 10, N: 20, K: 30, batch_count: 4}
- {rocblas_function: rocblas_saxpy, N: 10}
- {function: matmul, M: 16, N: 32, K: 64, transA: T, a_type: f8_fnuz_r, d_type: bf16_r}
"""
FROM_MAPS = ["10x20x30x4 fp32 crc", "16x32x64x1 fp8fnuz-fp16-bf16 rcc"]

RESULTS = """\
Is supported 1 / Total solutions: 1
[0]:transA,transB,grouped_gemm,batch_count,m,n,k,a_type,b_type,d_type,hipblaslt-Gflops,us
    T,N,0,4,10,20,30,bf16_r,bf16_r,f32_r,1.5,2.5
    --Solution index: 3
"""

READ = {
    "stray quotes": (
        'name,m,n,k\n3" a,1,2,3\nb,4,5,6\n5" c,7,8,9\n',
        ['1x2x3x1 3" a', "4x5x6x1 b", '7x8x9x1 5" c'],
    ),
    "quotes": ('name,m,n,k\n"a ""b""",1,2,3\n"c\nd",4,5,6\n', ['1x2x3x1 a "b"', "4x5x6x1 c?d"]),
    "hashes": ('name,m,n,k\n"#1",1,2,3\n#off,4,5,6\n"# a, b",,,\n', ["1x2x3x1 #1"]),
    "a header in a comment": ("# m,n,k\nm,n,k,batch\n1,2,3,4\n", ["1x2x3x4"]),
    "other names": ("m,n,k,Batch Size,data_type\n1,2,3,4,bf16\n", ["1x2x3x4 bf16"]),
    "a type for each": (
        "m,n,k,a_type,b_type,c_type\n1,2,3,f16,fp8,f32\n",
        ["1x2x3x1 fp16-fp8-fp32"],
    ),
    "layouts": ("m,n,k,layout\n1,2,3,TN\n1,2,3,rrr\n", ["1x2x3x1 rcc", "1x2x3x1 rrr"]),
    "the type of a layer": ("type,m,n,k\nconv,1,2,3\n", ["1x2x3x1"]),
    "numbers": ('m,n,k\n1.20E+01,3e2,4.0\n"4,096",1 024,5\n', ["12x300x4x1", "4096x1024x5x1"]),
    "latin-1": (b"name,m,n,k\nw\xefde,1,2,3\n", ["1x2x3x1 w?de"]),
    "many columns": ("m,n,k" + ",c" * 16000 + "\n" + "1,2,3\n" * 2000, ["1x2x3x1"] * 2000),
    "aiter batched": ("B,M,N,K\n4, 1, 2, 3\n", ["1x2x3x4"]),
    "aiter bf16": (
        "M,N,K,bias,dtype,outdtype\n1,2,3,False,torch.bfloat16,torch.float32\n",
        ["1x2x3x1 bf16-fp32 rcr"],
    ),
    "aiter fp8": (
        "M,N,K,q_dtype_w\n1,2,3,torch.int8\n4,5,6,torch.float8_e4m3fnuz\n7,8,9,torch.float8_e4m3fn\n",
        ["1x2x3x1 int8 rcr", "4x5x6x1 fp8fnuz rcr", "7x8x9x1 fp8 rcr"],
    ),
    "tunableop": (
        TUNABLE_OP,
        [
            "10x20x30x1 fp32 crc",
            "10x20x30x4 fp16 rcc",
            "10x20x30x1 bf16 rcc",
            "10x20x30x1 fp64 ccc",
            "16x32x64x1 fp8fnuz-bf8fnuz-bf16 rcc",
            "16x32x64x1 linefp8 rcc",
        ],
    ),
    "commands": (
        COMMANDS,
        [
            "10x20x30x1 fp16 rcc",
            "10x20x30x4 fp32 ccc",
            "16x32x64x1 fp8fnuz-bf8fnuz-fp32 ccc",
            "16x32x64x1 mxfp4-bf16 rcc",
        ],
    ),
    "maps": (MAPS, FROM_MAPS),
    "maps in a log": (f"step 1: done\n{MAPS}bye\n", FROM_MAPS),
    "maps in blocks": (
        MAPS.replace("{", "").replace("}", "").replace(", ", "\n  "),
        FROM_MAPS,
    ),
    "results": (RESULTS * 2, ["10x20x30x4 bf16-fp32 rcc"]),
}


@pytest.mark.parametrize("case", READ)
def test_sizes_are_read(case, tmp_path):
    text, sizes = READ[case]
    assert shown(written(tmp_path / "sizes", text)) == sizes


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (COMMANDS, ":4: skipped: the function 'gemv'"),
        (COMMANDS, ":5: skipped: the type 'f64_c'"),
        (COMMANDS, ":12: skipped: grouped GEMM"),
        (TUNABLE_OP, ":4: a bias or an activation is not carried over"),
        ("m,n,k,us,bw\n1,2,3,4,5\n", ":1: ignored columns: us, bw"),
    ],
    ids=range(5),
)
def test_what_is_left_out_gets_a_note(text, note, tmp_path):
    assert f"sizes{note}" in explore("show", written(tmp_path / "sizes", text)).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('m,n,k,note\n1,2,3,"\n4,5,6,"\n', ":2: a quote is not closed"),
        ('name,m,n,k\n"a,1,2,3\n5" b,4,5,6\n', ":2: a quote is not closed"),
        ("name,m,n,k\n#1 a,1,2,3\n", ":2: '#1 a' could be a name or begin a comment"),
        ("m,n,k\n1.02E+03,2,3\n", ":2: m is '1.02E+03', which a spreadsheet may have rounded"),
        ("m,n,k\n1.25E+01,2,3\n", ":2: m is '1.25E+01', but must be a whole number"),
        ("m;n;k\n2.000;2;3\n", ":2: m is '2.000', which is ambiguous"),
        ("m,n,k,B,batch\n1,2,3,4,5\n", ":2: B is '4', but batch is '5'"),
        ("m,n,k,my_batching\n1,2,3,4\n", ":2: the column 'my_batching' seems to give the batch"),
        ("m,n,k,fmt\n1,2,3,bf16\n", ":2: the column 'fmt' seems to give the dtype"),
        ("m,n,k,out_dtype\n1,2,3,bf16\n", ":2: out_dtype gives the type of E, but no column"),
        ("M,N,K,q_dtype_w\n1,2,3,torch.int16\n", ": it has no sizes"),
        ("hipblaslt-bench -m 1 -n 2\n", ":1: it lacks m, n or k"),
        ("a\n- {function: matmul, M: 1, N: 2, K: 3\n", ":2:"),
        ("GemmStridedBatchedTunableOp_Half_TN,tn_1_2_3\n", ":1: the size lacks its batch"),
        ("m,n,k\n1,2,3\n".encode("utf-16"), ": it is not a text file in UTF-8. If it is UTF-16"),
    ],
    ids=range(15),
)
def test_what_could_be_misread_is_refused(text, message, tmp_path):
    assert f"sizes{message}" in refusal("show", written(tmp_path / "sizes", text))


def test_layout_and_dtype_pick_rows(tmp_path):
    rows = "m,n,k,layout,dtype\n1,2,3,NN,fp16\n1,2,3,TN,bf16-fp32\n"
    command = ("profile", written(tmp_path / "sizes", rows), "--needs-on", "gfx942")
    command += ("--config", DATA / "starter.json", "--filter", "default")
    assert explore(*command, "--layout", "ccc").stdout == "gemm_fp16_ccc_default\n"
    assert explore(*command, "--layout", "rcr").stdout == "gemm_bf16-fp32_rcr_default\n"
    assert explore(*command, "--dtype", "bf16").stdout == "gemm_bf16-fp32_rcc_default\n"
    assert "it has no size in the layout crr" in refusal(*command, "--layout", "crr")
