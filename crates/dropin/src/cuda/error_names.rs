//! The name and meaning of each CUDA status. The runtime and the driver number them alike.

use std::ffi::CStr;

/// What one number is called, in the interfaces that have it, and what it means.
pub struct Status {
    pub code: u32,
    pub runtime: Option<&'static CStr>,
    pub driver: Option<&'static CStr>,
    pub meaning: &'static CStr,
}

pub fn find(code: u32) -> Option<&'static Status> {
    STATUSES.iter().find(|status| status.code == code)
}

macro_rules! c_name {
    ($prefix:literal _) => {
        None
    };
    ($prefix:literal $name:ident) => {
        match CStr::from_bytes_with_nul(concat!($prefix, stringify!($name), "\0").as_bytes()) {
            Ok(name) => Some(name),
            Err(_) => unreachable!(),
        }
    };
}

macro_rules! statuses {
    ($($code:literal $runtime:tt $driver:tt $meaning:literal)*) => {
        pub static STATUSES: &[Status] = &[
            Status {
                code: 0,
                runtime: Some(c"cudaSuccess"),
                driver: Some(c"CUDA_SUCCESS"),
                meaning: c"no error",
            },
            $(Status {
                code: $code,
                runtime: c_name!("cudaError" $runtime),
                driver: c_name!("CUDA_ERROR_" $driver),
                meaning: $meaning,
            },)*
        ];
    };
}

statuses! {
    1 InvalidValue INVALID_VALUE c"invalid argument"
    2 MemoryAllocation OUT_OF_MEMORY c"out of memory"
    3 InitializationError NOT_INITIALIZED c"not initialized"
    4 CudartUnloading DEINITIALIZED c"the library is shutting down"
    5 ProfilerDisabled PROFILER_DISABLED c"profiling is turned off"
    6 ProfilerNotInitialized PROFILER_NOT_INITIALIZED c"the profiler was not set up"
    7 ProfilerAlreadyStarted PROFILER_ALREADY_STARTED c"the profiler is running already"
    8 ProfilerAlreadyStopped PROFILER_ALREADY_STOPPED c"the profiler has stopped already"
    9 InvalidConfiguration _ c"invalid launch configuration"
    12 InvalidPitchValue _ c"invalid pitch"
    13 InvalidSymbol _ c"invalid device symbol"
    16 InvalidHostPointer _ c"invalid host pointer"
    17 InvalidDevicePointer _ c"invalid device pointer"
    18 InvalidTexture _ c"invalid texture"
    19 InvalidTextureBinding _ c"invalid texture binding"
    20 InvalidChannelDescriptor _ c"invalid channel descriptor"
    21 InvalidMemcpyDirection _ c"invalid copy direction"
    22 AddressOfConstant _ c"took a constant's address"
    23 TextureFetchFailed _ c"a texture fetch failed"
    24 TextureNotBound _ c"the texture is not bound"
    25 SynchronizationError _ c"synchronization failed"
    26 InvalidFilterSetting _ c"invalid filter setting"
    27 InvalidNormSetting _ c"invalid normalization setting"
    28 MixedDeviceExecution _ c"real and emulated devices mixed"
    31 NotYetImplemented _ c"not implemented"
    32 MemoryValueTooLarge _ c"emulated pointer too wide"
    34 StubLibrary STUB_LIBRARY c"the driver is only a stub"
    35 InsufficientDriver _ c"the driver is too old"
    36 CallRequiresNewerDriver CALL_REQUIRES_NEWER_DRIVER c"the call needs a newer driver"
    37 InvalidSurface _ c"invalid surface"
    43 DuplicateVariableName _ c"two variables share a name"
    44 DuplicateTextureName _ c"two textures share a name"
    45 DuplicateSurfaceName _ c"two surfaces share a name"
    46 DevicesUnavailable DEVICE_UNAVAILABLE c"the device is unavailable"
    49 IncompatibleDriverContext _ c"the context is unusable here"
    52 MissingConfiguration _ c"the launch has no configuration"
    53 PriorLaunchFailure _ c"an earlier launch failed"
    65 LaunchMaxDepthExceeded _ c"launches are nested too deeply"
    66 LaunchFileScopedTex _ c"nested launch with a texture"
    67 LaunchFileScopedSurf _ c"nested launch with a surface"
    68 SyncDepthExceeded _ c"waits are nested too deeply"
    69 LaunchPendingCountExceeded _ c"too many pending launches"
    98 InvalidDeviceFunction _ c"invalid device function"
    100 NoDevice NO_DEVICE c"no device was found"
    101 InvalidDevice INVALID_DEVICE c"invalid device ordinal"
    102 DeviceNotLicensed DEVICE_NOT_LICENSED c"the device has no licence"
    103 SoftwareValidityNotEstablished _ c"a self-test failed"
    127 StartupFailure _ c"start-up failed"
    200 InvalidKernelImage INVALID_IMAGE c"invalid device image"
    201 DeviceUninitialized INVALID_CONTEXT c"invalid context"
    202 _ CONTEXT_ALREADY_CURRENT c"the context is current already"
    205 MapBufferObjectFailed MAP_FAILED c"mapping failed"
    206 UnmapBufferObjectFailed UNMAP_FAILED c"unmapping failed"
    207 ArrayIsMapped ARRAY_IS_MAPPED c"the array is mapped"
    208 AlreadyMapped ALREADY_MAPPED c"already mapped"
    209 NoKernelImageForDevice NO_BINARY_FOR_GPU c"no code for this device"
    210 AlreadyAcquired ALREADY_ACQUIRED c"already acquired"
    211 NotMapped NOT_MAPPED c"not mapped"
    212 NotMappedAsArray NOT_MAPPED_AS_ARRAY c"not mapped as an array"
    213 NotMappedAsPointer NOT_MAPPED_AS_POINTER c"not mapped as a pointer"
    214 ECCUncorrectable ECC_UNCORRECTABLE c"uncorrectable memory error"
    215 UnsupportedLimit UNSUPPORTED_LIMIT c"unsupported limit"
    216 DeviceAlreadyInUse CONTEXT_ALREADY_IN_USE c"in use by another thread"
    217 PeerAccessUnsupported PEER_ACCESS_UNSUPPORTED c"peer access is unsupported"
    218 InvalidPtx INVALID_PTX c"invalid PTX"
    219 InvalidGraphicsContext INVALID_GRAPHICS_CONTEXT c"invalid graphics context"
    220 NvlinkUncorrectable NVLINK_UNCORRECTABLE c"uncorrectable link error"
    221 JitCompilerNotFound JIT_COMPILER_NOT_FOUND c"no compiler for PTX"
    222 UnsupportedPtxVersion UNSUPPORTED_PTX_VERSION c"unsupported PTX version"
    223 JitCompilationDisabled JIT_COMPILATION_DISABLED c"compiling PTX is turned off"
    224 UnsupportedExecAffinity UNSUPPORTED_EXEC_AFFINITY c"unsupported affinity"
    225 UnsupportedDevSideSync UNSUPPORTED_DEVSIDE_SYNC c"a kernel cannot wait like this"
    226 Contained CONTAINED c"a device fault was contained"
    300 InvalidSource INVALID_SOURCE c"invalid source"
    301 FileNotFound FILE_NOT_FOUND c"file not found"
    302 SharedObjectSymbolNotFound SHARED_OBJECT_SYMBOL_NOT_FOUND c"unresolved symbol"
    303 SharedObjectInitFailed SHARED_OBJECT_INIT_FAILED c"a library failed to start"
    304 OperatingSystem OPERATING_SYSTEM c"a system call failed"
    400 InvalidResourceHandle INVALID_HANDLE c"invalid handle"
    401 IllegalState ILLEGAL_STATE c"not allowed in this state"
    402 LossyQuery LOSSY_QUERY c"the answer would be incomplete"
    500 SymbolNotFound NOT_FOUND c"name not found"
    600 NotReady NOT_READY c"not ready"
    700 IllegalAddress ILLEGAL_ADDRESS c"illegal memory access"
    701 LaunchOutOfResources LAUNCH_OUT_OF_RESOURCES c"too many resources for a launch"
    702 LaunchTimeout LAUNCH_TIMEOUT c"the kernel timed out"
    703 LaunchIncompatibleTexturing LAUNCH_INCOMPATIBLE_TEXTURING c"incompatible texturing"
    704 PeerAccessAlreadyEnabled PEER_ACCESS_ALREADY_ENABLED c"peer access is on already"
    705 PeerAccessNotEnabled PEER_ACCESS_NOT_ENABLED c"peer access is off"
    708 SetOnActiveProcess PRIMARY_CONTEXT_ACTIVE c"the context is active"
    709 ContextIsDestroyed CONTEXT_IS_DESTROYED c"the context was destroyed"
    710 Assert ASSERT c"a device-side assert failed"
    711 TooManyPeers TOO_MANY_PEERS c"too many peers"
    712 HostMemoryAlreadyRegistered HOST_MEMORY_ALREADY_REGISTERED c"already registered"
    713 HostMemoryNotRegistered HOST_MEMORY_NOT_REGISTERED c"not registered"
    714 HardwareStackError HARDWARE_STACK_ERROR c"device stack error"
    715 IllegalInstruction ILLEGAL_INSTRUCTION c"illegal instruction"
    716 MisalignedAddress MISALIGNED_ADDRESS c"misaligned address"
    717 InvalidAddressSpace INVALID_ADDRESS_SPACE c"wrong address space"
    718 InvalidPc INVALID_PC c"invalid program counter"
    719 LaunchFailure LAUNCH_FAILED c"the kernel failed"
    720 CooperativeLaunchTooLarge COOPERATIVE_LAUNCH_TOO_LARGE c"cooperative grid too large"
    721 TensorMemoryLeak TENSOR_MEMORY_LEAK c"tensor memory was not freed"
    800 NotPermitted NOT_PERMITTED c"not permitted"
    801 NotSupported NOT_SUPPORTED c"not supported"
    802 SystemNotReady SYSTEM_NOT_READY c"the system is not ready"
    803 SystemDriverMismatch SYSTEM_DRIVER_MISMATCH c"driver versions differ"
    804 CompatNotSupportedOnDevice COMPAT_NOT_SUPPORTED_ON_DEVICE c"incompatible device"
    805 MpsConnectionFailed MPS_CONNECTION_FAILED c"cannot reach the MPS server"
    806 MpsRpcFailure MPS_RPC_FAILURE c"an MPS request failed"
    807 MpsServerNotReady MPS_SERVER_NOT_READY c"the MPS server is not ready"
    808 MpsMaxClientsReached MPS_MAX_CLIENTS_REACHED c"too many MPS clients"
    809 MpsMaxConnectionsReached MPS_MAX_CONNECTIONS_REACHED c"too many MPS connections"
    810 MpsClientTerminated MPS_CLIENT_TERMINATED c"the MPS client was ended"
    811 CdpNotSupported CDP_NOT_SUPPORTED c"no device-side launch here"
    812 CdpVersionMismatch CDP_VERSION_MISMATCH c"device runtimes are mixed"
    900 StreamCaptureUnsupported STREAM_CAPTURE_UNSUPPORTED c"not allowed during capture"
    901 StreamCaptureInvalidated STREAM_CAPTURE_INVALIDATED c"the capture failed earlier"
    902 StreamCaptureMerge STREAM_CAPTURE_MERGE c"two captures would merge"
    903 StreamCaptureUnmatched STREAM_CAPTURE_UNMATCHED c"captured from another stream"
    904 StreamCaptureUnjoined STREAM_CAPTURE_UNJOINED c"a fork was not joined"
    905 StreamCaptureIsolation STREAM_CAPTURE_ISOLATION c"dependency outside the capture"
    906 StreamCaptureImplicit STREAM_CAPTURE_IMPLICIT c"implicit wait on a capture"
    907 CapturedEvent CAPTURED_EVENT c"the event was captured"
    908 StreamCaptureWrongThread STREAM_CAPTURE_WRONG_THREAD c"captured on another thread"
    909 Timeout TIMEOUT c"the wait timed out"
    910 GraphExecUpdateFailure GRAPH_EXEC_UPDATE_FAILURE c"the graph cannot be updated"
    911 ExternalDevice EXTERNAL_DEVICE c"an external device failed"
    912 InvalidClusterSize INVALID_CLUSTER_SIZE c"invalid cluster size"
    913 FunctionNotLoaded FUNCTION_NOT_LOADED c"the function is not loaded"
    914 InvalidResourceType INVALID_RESOURCE_TYPE c"invalid resource type"
    915 InvalidResourceConfiguration INVALID_RESOURCE_CONFIGURATION c"invalid resource configuration"
    916 _ KEY_ROTATION c"key rotation failed"
    999 Unknown UNKNOWN c"unknown error"
    10000 ApiFailureBase _ c"internal error"
}
