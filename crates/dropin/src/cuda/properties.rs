//! A device's attributes, which both interfaces number alike, and `cudaDeviceProp`.

use gantry::raw::Device;

use crate::edge::c_structs;

/// The highest attribute that CUDA 13.0 has.
const LAST_ATTRIBUTE: i32 = 147;

/// An attribute of a device. What its back end does not report is that of compute
/// capability 8.0, with every optional feature that gantry lacks turned off.
pub fn attribute(device: &Device, number: i32) -> Option<i32> {
    if let Some(value) = device.hardware_attribute(number) {
        return Some(value);
    }
    let (info, ordinal) = (device.info(), device.ordinal() as i32);
    let capped = |value: u64| i32::try_from(value).unwrap_or(i32::MAX);
    let value = match number {
        1 => info.max_block_threads,
        2 => info.max_block.x,
        3 => info.max_block.y,
        4 => info.max_block.z,
        5 => info.max_grid.x,
        6 => info.max_grid.y,
        7 => info.max_grid.z,
        8 => info.shared_bytes_per_block,
        9 => info.constant_bytes,
        10 => info.warp_size,
        11 => u32::MAX, // The largest pitch.
        12 | 82 => info.registers_per_block,
        13 => info.clock_khz,
        14 | 30 => 512, // The alignment of textures and surfaces.
        16 => info.multiprocessors,
        33 => return Some(ordinal + 1), // The PCI bus.
        36 => 1_600_000,                // The memory clock in kHz.
        37 => 128,                      // The memory bus in bits.
        38 => return Some(capped(info.cache_bytes)),
        39 => info.threads_per_multiprocessor,
        40 => 2,  // Copy engines.
        51 => 32, // The alignment of a texture's pitch.
        75 => info.compute_capability.0,
        76 => info.compute_capability.1,
        81 => info.shared_bytes_per_multiprocessor,
        87 => 2, // How much faster single precision is than double.
        97 => info.shared_bytes_per_block_opt_in,
        106 => info.blocks_per_multiprocessor,
        126 => 1,                     // Memory synchronisation domains.
        131 | 134 => return Some(-1), // No NUMA node.
        15 | 31 | 78 | 90 => 1,       // Overlap, concurrency, priorities, pre-emption.
        19 | 91 | 99 | 113 => 1,      // Mapped and registered host memory.
        41 | 83 | 89 => 1,            // Unified addressing and managed memory.
        79 | 80 => 1,                 // Level 1 caches.
        95 | 115 => 1,                // Cooperative launch and memory pools.
        _ if (1..=LAST_ATTRIBUTE).contains(&number) => texture_limit(number),
        _ => return None,
    };
    Some(capped(value.into()))
}

/// The largest extents of textures and surfaces, or 0 for any other attribute.
fn texture_limit(number: i32) -> u32 {
    match number {
        21 | 22 | 56 | 70 => 131_072,
        23 | 57 => 65_536,
        24..=26 | 58..=60 => 16_384,
        27 | 28 | 42 | 45 | 46 | 49 | 52 | 53 | 55 | 61 | 63 | 64 | 66 | 67 | 73 | 74 | 77 => {
            32_768
        }
        29 | 43 | 62 | 65 => 2048,
        47 | 48 => 8192,
        54 | 68 => 2046,
        69 => 1 << 28,
        71 => 65_000,
        72 => 2_097_120,
        _ => 0,
    }
}

/// Declares both versions of `cudaDeviceProp` from the attribute, or attributes, behind each field.
macro_rules! device_properties {
    (
        $([$($both:tt)*] only_12 {$($old:ident: $type:ty = $source:tt)?})*;
        only_13 {$($new:tt)*}
    ) => {
        /// CUDA 12's.
        pub mod v12 {
            use super::*;
            device_properties!(@declare 63; $($($both)* $($old: $type = $source,)?)*);
        }
        device_properties!(@declare 56; $($($both)*)* $($new)*);
    };
    (@declare $reserved:literal; $($field:ident: $type:ty = $source:tt,)*) => {
        c_structs! {
            struct Properties = "struct cudaDeviceProp" {
                name: [u8; 256], uuid: [u8; 16], luid: [u8; 8], luidDeviceNodeMask: u32,
                totalGlobalMem: u64, $($field: $type,)* reserved: [i32; $reserved],
            }
        }

        pub fn properties(device: &Device) -> Properties {
            let info = device.info();
            let get = |number| attribute(device, number).unwrap_or_default();
            let mut name = [0; 256];
            name.iter_mut().take(255).zip(info.name.bytes()).for_each(|(to, byte)| *to = byte);
            Properties {
                name,
                uuid: info.uuid,
                luid: [0; 8],
                luidDeviceNodeMask: 0,
                totalGlobalMem: info.memory_bytes,
                $($field: device_properties!(@get get, $type, $source),)*
                reserved: [0; $reserved],
            }
        }
    };
    (@get $get:ident, $type:ty, [$($number:literal),*]) => { [$($get($number)),*] };
    (@get $get:ident, $type:ty, $number:literal) => { $get($number) as $type };
}

device_properties! {
    [
        sharedMemPerBlock: usize = 8,
        regsPerBlock: i32 = 12,
        warpSize: i32 = 10,
        memPitch: usize = 11,
        maxThreadsPerBlock: i32 = 1,
        maxThreadsDim: [i32; 3] = [2, 3, 4],
        maxGridSize: [i32; 3] = [5, 6, 7],
    ] only_12 { clockRate: i32 = 13 } [
        totalConstMem: usize = 9,
        major: i32 = 75,
        minor: i32 = 76,
        textureAlignment: usize = 14,
        texturePitchAlignment: usize = 51,
    ] only_12 { deviceOverlap: i32 = 15 } [
        multiProcessorCount: i32 = 16,
    ] only_12 { kernelExecTimeoutEnabled: i32 = 17 } [
        integrated: i32 = 18,
        canMapHostMemory: i32 = 19,
    ] only_12 { computeMode: i32 = 20 } [
        maxTexture1D: i32 = 21,
        maxTexture1DMipmap: i32 = 77,
    ] only_12 { maxTexture1DLinear: i32 = 69 } [
        maxTexture2D: [i32; 2] = [22, 23],
        maxTexture2DMipmap: [i32; 2] = [73, 74],
        maxTexture2DLinear: [i32; 3] = [70, 71, 72],
        maxTexture2DGather: [i32; 2] = [45, 46],
        maxTexture3D: [i32; 3] = [24, 25, 26],
        maxTexture3DAlt: [i32; 3] = [47, 48, 49],
        maxTextureCubemap: i32 = 52,
        maxTexture1DLayered: [i32; 2] = [42, 43],
        maxTexture2DLayered: [i32; 3] = [27, 28, 29],
        maxTextureCubemapLayered: [i32; 2] = [53, 54],
        maxSurface1D: i32 = 55,
        maxSurface2D: [i32; 2] = [56, 57],
        maxSurface3D: [i32; 3] = [58, 59, 60],
        maxSurface1DLayered: [i32; 2] = [61, 62],
        maxSurface2DLayered: [i32; 3] = [63, 64, 65],
        maxSurfaceCubemap: i32 = 66,
        maxSurfaceCubemapLayered: [i32; 2] = [67, 68],
        surfaceAlignment: usize = 30,
        concurrentKernels: i32 = 31,
        ECCEnabled: i32 = 32,
        pciBusID: i32 = 33,
        pciDeviceID: i32 = 34,
        pciDomainID: i32 = 50,
        tccDriver: i32 = 35,
        asyncEngineCount: i32 = 40,
        unifiedAddressing: i32 = 41,
    ] only_12 { memoryClockRate: i32 = 36 } [
        memoryBusWidth: i32 = 37,
        l2CacheSize: i32 = 38,
        persistingL2CacheMaxSize: i32 = 108,
        maxThreadsPerMultiProcessor: i32 = 39,
        streamPrioritiesSupported: i32 = 78,
        globalL1CacheSupported: i32 = 79,
        localL1CacheSupported: i32 = 80,
        sharedMemPerMultiprocessor: usize = 81,
        regsPerMultiprocessor: i32 = 82,
        managedMemory: i32 = 83,
        isMultiGpuBoard: i32 = 84,
        multiGpuBoardGroupID: i32 = 85,
        hostNativeAtomicSupported: i32 = 86,
    ] only_12 { singleToDoublePrecisionPerfRatio: i32 = 87 } [
        pageableMemoryAccess: i32 = 88,
        concurrentManagedAccess: i32 = 89,
        computePreemptionSupported: i32 = 90,
        canUseHostPointerForRegisteredMem: i32 = 91,
        cooperativeLaunch: i32 = 95,
    ] only_12 { cooperativeMultiDeviceLaunch: i32 = 96 } [
        sharedMemPerBlockOptin: usize = 97,
        pageableMemoryAccessUsesHostPageTables: i32 = 100,
        directManagedMemAccessFromHost: i32 = 101,
        maxBlocksPerMultiProcessor: i32 = 106,
        accessPolicyMaxWindowSize: i32 = 109,
        reservedSharedMemPerBlock: usize = 111,
        hostRegisterSupported: i32 = 99,
        sparseCudaArraySupported: i32 = 112,
        hostRegisterReadOnlySupported: i32 = 113,
        timelineSemaphoreInteropSupported: i32 = 114,
        memoryPoolsSupported: i32 = 115,
        gpuDirectRDMASupported: i32 = 116,
        gpuDirectRDMAFlushWritesOptions: i32 = 117,
        gpuDirectRDMAWritesOrdering: i32 = 118,
        memoryPoolSupportedHandleTypes: i32 = 119,
        deferredMappingCudaArraySupported: i32 = 121,
        ipcEventSupported: i32 = 125,
        clusterLaunch: i32 = 120,
        unifiedFunctionPointers: i32 = 129,
    ] only_12 {};
    only_13 {
        deviceNumaConfig: i32 = 130,
        deviceNumaId: i32 = 131,
        mpsEnabled: i32 = 133,
        hostNumaId: i32 = 134,
        gpuPciDeviceID: i32 = 139,
        gpuPciSubsystemID: i32 = 140,
        hostNumaMultinodeIpcSupported: i32 = 143,
    }
}
