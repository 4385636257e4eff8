//! Random runs of arithmetic on every type, which must give the same bits however they are
//! compiled. LLVM fuses neighbouring instructions, so tests of single ones cannot find its faults.

use std::hash::{DefaultHasher, Hasher};
use std::process::Command;

use fastrand::Rng;
use gantry::{Device, Shape};

use crate::{TIER, TIERS, seeds};

/// These kernels compile quickly, so each seed stands for several.
const KERNELS_PER_SEED: u64 = 2;
const THREADS: usize = 1024;
/// Set in a child, which prints a digest of each kernel's results.
const REPORT: &str = "MIXTURES_REPORT";

/// Each register's letter and type. There are [`EACH`] of a kind.
const REGISTERS: [(char, &str); 5] =
    [('r', "b32"), ('h', "b16"), ('q', "b64"), ('f', "f32"), ('d', "f64")];
const EACH: usize = 3;

/// `<a|b>` is a choice, and `$r` any register of a kind. `$R` may also be a constant, and `$n` is a
/// count of bits. `$x` and `$m` stay the same within a form, and `$w` is the complement of `$m`.
/// No form reads the bits of a NaN, which differ between processors' instructions.
const FORMS: &[&str] = &[
    "and.b32 %t, $x, $m; and.b32 %u, $r, $w; <or.b32|xor.b32|add.u32> %t, %t, %u;
     selp.b32 $x, %t, <$x|$r>, $p",
    "<add|sub|mul.lo|mul.hi|min|max|div|rem>.<s|u>32 $r, $r, $R",
    "<and|or|xor>.b32 $r, $r, $R",
    "<shl.b32|shr.u32|shr.s32> $r, $r, <$n|$n|$r>",
    "<not.b32|neg.s32|abs.s32|popc.b32|clz.b32|brev.b32|bfind.u32|bfind.s32> $r, $r",
    "lop3.b32 $r, $r, $R, $R, <0xca|0xe2|0xd8|0x96|0xe8|0x1e|$n>",
    "prmt.b32 $r, $r, $R, <$r|0x7610|0x0123|0x5140|0x3b2a>",
    "shf.<l|r>.<wrap|clamp>.b32 $r, $r, $r, <$n|$r>",
    "<bfe.u32|bfe.s32> $r, $r, $n, $n",
    "bfi.b32 $r, $r, $r, $n, $n",
    "<sad.u32|sad.s32|mad.lo.u32|dp4a.u32.u32|dp4a.s32.s32> $r, $r, $R, $r",
    "selp.b32 $r, $R, $R, $p",
    "setp.<eq|ne|lt|ge>.<s|u>32 $p, $r, $R",
    "<and|or|xor>.pred $p, $p, $p",
    "cvt.<u16.u32|sat.s16.s32|sat.u16.s32> $h, $r",
    "cvt.<s|u>32.<s|u><8|16> $r, $h",
    "<add.u|mul.lo.u|mul.hi.u|and.b|or.b|min.s|max.u>16 $h, $h, <$h|255|0x7fff|$n>",
    "<shl.b16|shr.u16|shr.s16> $h, $h, $n",
    "<mov.b32 $r, {$h, $h}|mov.b32 {%h0, %h1}, $r|mov.b64 $q, {$r, $r}|mov.b64 {%r0, %r1}, $q>",
    "<mul.wide.u32 $q, $r, $R|mul.wide.s32 $q, $r, $R|cvt.s64.s32 $q, $r|cvt.u32.u64 $r, $q>",
    "<add.u|mul.lo.u|mul.hi.u|and.b|or.b|xor.b|min.s|max.u>64 $q, $q, <$q|$m|0x8000000000000000>",
    "<shl.b64|shr.u64|shr.s64> $q, $q, <$n|32|63|$r>",
    "setp.<eq|lt|ge>.<s|u>64 $p, $q, <$q|$m>",
    "<add|sub|mul>.<rn|rn|rz|rm|rp><||.ftz|.sat>.f32 $f, $f, $F",
    "fma.<rn|rn|rz|rm|rp>.f32 $f, $f, $F, $F",
    "<min|max|div.rn>.f32 $f, $f, $F",
    "<fma.rn.ftz.f32 $f, $F|mul.rn.ftz.f32 $f|add.rn.ftz.f32 $f|min.ftz.f32 $f|div.rn.ftz.f32 $f>, $f, $F",
    "<sqrt.rn|rcp.approx|rsqrt.approx|abs|lg2.approx>.ftz.f32 $f, $f",
    "cvt.<ftz.sat|rmi.ftz>.f32.f32 $f, $f",
    "<abs|neg|sqrt.rn|rcp.rn|ex2.approx.ftz|lg2.approx|rsqrt.approx|sin.approx>.f32 $f, $f",
    "min.f32 %t, $f, 0f7f800000; <copysign.f32 $f, %t, $f|mov.b32 $r, %t>",
    "cvt.<rni|rzi|rmi|rpi>.<f32.f32 $f|s32.f32 $r|u32.f32 $r|s64.f32 $q>, $f",
    "cvt.<rn|rz|rm|rp>.f32.<s32 $f, $r|u32 $f, $r|u64 $f, $q|f64 $f, $d>",
    "setp.<eq|lt|le|gtu|neu|nan>.f32 $p, $f, $F",
    "selp.f32 $f, $F, $F, $p",
    "<add.rn|sub.rn|mul.rn|div.rn|min|max>.f64 $d, $d, $D",
    "fma.rn.f64 $d, $d, $D, $D",
    "<abs|neg|sqrt.rn|cvt.rni.f64|cvt.rzi.f64>.f64 $d, $d",
    "min.f64 %v, $d, 0d7ff0000000000000; <copysign.f64 $d, %v, $d|mov.b64 $q, %v>",
    "cvt.<rzi.s32.f64 $r, $d|rni.u64.f64 $q, $d|f64.f32 $d, $f|rn.f64.s64 $d, $q>",
    "<setp.lt.f64 $p, $d, $D|selp.f64 $d, $D, $D, $p>",
];

const WORDS: [u32; 12] =
    [0, 1, 7, 10, 32, 0xff, 0xffff, 0xff_00ff, 0x5555_5555, 0x7fff_ffff, 0x8000_0000, u32::MAX];
const REALS: [f32; 12] =
    [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 255.0, 1e-40, 2e-38, 1e-20, 3e9, f32::INFINITY];

fn pick<T: Copy>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())]
}

fn expand(rng: &mut Rng, form: &str) -> String {
    let mut text = form.to_owned();
    while let Some((before, rest)) = text.split_once('<') {
        let (choices, after) = rest.split_once('>').unwrap();
        text = [before, pick(rng, &choices.split('|').collect::<Vec<_>>()), after].concat();
    }
    let (mask, kept) = (pick(rng, &WORDS), rng.usize(..EACH));
    while let Some((before, rest)) = text.split_once('$') {
        let operand = match rest.as_bytes()[0] {
            b'x' => format!("%r{kept}"),
            b'm' => mask.to_string(),
            b'w' => (!mask).to_string(),
            b'n' => rng.u32(..32).to_string(),
            b'R' if rng.bool() => pick(rng, &WORDS).to_string(),
            b'F' if rng.bool() => format!("0f{:08x}", pick(rng, &REALS).to_bits()),
            b'D' if rng.bool() => format!("0d{:016x}", f64::from(pick(rng, &REALS)).to_bits()),
            letter => format!("%{}{}", letter.to_ascii_lowercase() as char, rng.usize(..EACH)),
        };
        text = [before, &operand, &rest[1..]].concat();
    }
    text
}

/// Every register has a column of 8-byte cells in the input, and one in the output.
fn columns() -> impl Iterator<Item = (String, &'static str)> {
    REGISTERS
        .into_iter()
        .flat_map(|(letter, ty)| (0..EACH).map(move |n| (format!("%{letter}{n}"), ty)))
}

fn kernel(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let (mut loads, mut steps, mut stores) = (String::new(), String::new(), String::new());
    // With few forms, each meets itself and the others often.
    let forms: Vec<&str> = (0..pick(rng, &[4, 10, 40])).map(|_| pick(rng, FORMS)).collect();
    for step in 0..pick(rng, &[6, 12, 30]) {
        let skip = if rng.u8(..4) == 0 { format!("@$p bra after{step};") } else { String::new() };
        let form = pick(rng, &forms);
        steps += &expand(rng, &format!("{skip} {form}; after{step}:\n"));
    }
    for (column, (register, ty)) in columns().enumerate() {
        let offset = 8 * THREADS * column;
        loads += &format!("ld.global.{ty} {register}, [%in + {offset}];\n");
        if rng.u8(..3) > 0 {
            if ty.starts_with('f') {
                stores += &format!("setp.nan.{ty} %p0, {register}, {register};");
                stores += &format!("@%p0 mov.{ty} {register}, 0.25;");
            }
            stores += &format!("st.global.{ty} [%out + {offset}], {register};\n");
        }
    }
    let declarations =
        REGISTERS.map(|(letter, ty)| format!(".reg .{ty} %{letter}<{EACH}>;")).concat();
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .visible .entry mixture(.param .u64 input, .param .u64 output) {{
        {declarations} .reg .pred %p<{EACH}>; .reg .b32 %t, %u; .reg .b64 %v, %in, %out;
        ld.param.u64 %in, [input]; ld.param.u64 %out, [output]; mov.u32 %t, %tid.x;
        mad.wide.u32 %in, %t, 8, %in; mad.wide.u32 %out, %t, 8, %out;\n{loads}
        setp.lt.s32 %p0, %r0, %r1; setp.lt.f32 %p1, %f0, %f1; setp.lt.u64 %p2, %q0, %q1;
        {steps}{stores}ret;\n}}"
    )
}

fn input() -> Vec<u64> {
    let rng = &mut Rng::with_seed(0);
    let cell = |ty: &str| {
        let ordinary = (rng.f64() - 0.5) * 2_f64.powi(rng.i32(-8..34));
        let is_special = rng.u8(..4) == 0;
        let real = if is_special { pick(rng, &REALS).into() } else { ordinary };
        match ty {
            "f32" => (real as f32).to_bits().into(),
            "f64" => real.to_bits(),
            _ if is_special => pick(rng, &WORDS).into(),
            _ => rng.u64(..),
        }
    };
    columns().flat_map(|(_, ty)| [ty; THREADS]).map(cell).collect()
}

fn report() -> gantry::Result<()> {
    let (device, input) = (Device::open_named("cpu")?, input());
    let queue = device.create_queue()?;
    let cells = queue.upload(&input)?;
    for seed in seeds().start * KERNELS_PER_SEED..seeds().end * KERNELS_PER_SEED {
        let kernel = device.load(kernel(seed))?.kernel("mixture")?;
        let mut output = queue.zeros::<u64>(input.len())?;
        // Some blocks end within a gang.
        let threads = THREADS as u32 - u32::from(seed % 3 == 0) * 23;
        // SAFETY: each thread has cells of its own.
        unsafe {
            queue.launch(&kernel, Shape::new(1, threads)).arg(&cells).arg(&mut output).run()?
        };
        let mut digest = DefaultHasher::new();
        digest.write(bytemuck::cast_slice(&queue.download(&output)?));
        println!("\nkernel {seed} {:x}", digest.finish());
    }
    Ok(())
}

fn digests(tier: &str, settings: &[(&str, &str)]) -> Vec<String> {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "mixtures::every_setting_gives_the_same_bits", "--nocapture"]);
    let child =
        child.env(REPORT, "1").env(TIER, tier).envs(settings.iter().copied()).output().unwrap();
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
    let text = String::from_utf8_lossy(&child.stdout);
    let lines = text.lines().filter_map(|line| line.strip_prefix("kernel "));
    let digests: Vec<String> = lines.map(str::to_owned).collect();
    assert_eq!(digests.len() as u64, seeds().count() as u64 * KERNELS_PER_SEED);
    digests
}

#[test]
fn every_setting_gives_the_same_bits() {
    if std::env::var_os(REPORT).is_some() {
        return report().unwrap();
    }
    let (isa, width) = ("GANTRY_CPU_MAX_ISA", "GANTRY_CPU_GANG_WIDTH");
    let plainest =
        digests("compiler", &[(isa, "avx2"), (width, "4"), ("GANTRY_CPU_OPTIMIZE", "0")]);
    for settings in [&[][..], &[(width, "16")], &[(isa, "avx2")], &[(isa, "portable")]] {
        for tier in TIERS {
            for (got, wanted) in digests(tier, settings).iter().zip(&plainest) {
                let seed = got.split(' ').next().unwrap().parse().unwrap();
                let text = || kernel(seed);
                assert!(
                    got == wanted,
                    "in the {tier} with {settings:?}, {seed} differs:\n{}",
                    text()
                );
            }
        }
    }
}
