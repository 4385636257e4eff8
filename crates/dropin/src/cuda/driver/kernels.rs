//! Modules, kernels and launches.

use super::*;

exports! {
    Driver, "cuda";
    implemented {
        // Modules and libraries
        cuModuleLoad @2000 (out: Out<Id>, path: Name, context: Current)
            => module::load(out, Code::File(path), JitLog::default(), context);
        cuModuleLoadData @2000 (out: Out<Id>, image: NotNull, context: Current)
            => module::load(out, Code::Memory(image), JitLog::default(), context);
        cuModuleLoadFatBinary @2000 (out: Out<Id>, image: NotNull, context: Current)
            => module::load(out, Code::Memory(image), JitLog::default(), context);
        cuModuleLoadDataEx @2010 (
            out: Out<Id>, image: NotNull, count: u32, options: Array<u32>, values: Array<Address>,
            context: Current,
        ) => module::load(out, Code::Memory(image), JitLog::new(count, options, values)?, context);
        cuModuleUnload @2000 (module: Handle<Module>, _capture: NoCapture) => module.unload();
        cuModuleGetLoadingMode @11070 (out: Out<u32>) => out.set(LAZY_LOADING);
        cuModuleGetFunction @2000 (out: Out<Id>, module: Handle<Module>, name: Name)
            => module.function(out, name);
        cuModuleGetFunctionCount @12040 (out: Out<u32>, module: Handle<Module>)
            => out.set(module.function_count());
        cuModuleEnumerateFunctions @12040 (out: Out<Id>, room: u32, module: Handle<Module>)
            => module.functions(out, room);
        cuModuleGetGlobal_v2 @3020 (
            address: Option<Out<Address>>, bytes: Option<Out<u64>>, module: Handle<Module>,
            name: Name,
        ) => module.variable(address, bytes, name);
        cuLibraryLoadData @12000 (
            out: Out<Id>, image: NotNull, options: Array<u32>, values: Array<Address>, count: u32,
            _hints: Address, _hint_values: Address, _hint_count: u32,
        ) => module::load_library(out, Code::Memory(image), JitLog::new(count, options, values)?);
        cuLibraryLoadFromFile @12000 (
            out: Out<Id>, path: Name, options: Array<u32>, values: Array<Address>, count: u32,
            _hints: Address, _hint_values: Address, _hint_count: u32,
        ) => module::load_library(out, Code::File(path), JitLog::new(count, options, values)?);
        cuLibraryUnload @12000 (library: Handle<Library>) => library.unload();
        cuLibraryGetKernel @12000 (out: Out<Id>, library: Handle<Library>, name: Name)
            => library.kernel(out, name);
        cuLibraryGetKernelCount @12040 (out: Out<u32>, library: Handle<Library>)
            => out.set(library.kernel_count());
        cuLibraryEnumerateKernels @12040 (out: Out<Id>, room: u32, library: Handle<Library>)
            => library.kernels(out, room);
        cuLibraryGetGlobal @12000 (
            address: Option<Out<Address>>, bytes: Option<Out<u64>>, library: Handle<Library>,
            name: Name, api: Api,
        ) => library.variable((address, bytes), name, false, api);
        cuLibraryGetManaged @12000 (
            address: Option<Out<Address>>, bytes: Option<Out<u64>>, library: Handle<Library>,
            name: Name, api: Api,
        ) => library.variable((address, bytes), name, true, api);
        cuLibraryGetModule @12000 (out: Out<Id>, library: Handle<Library>, api: Api)
            => out.set(module::handle_of(&library.module(api)?));
        cuLinkCreate @5050 (
            count: u32, options: Array<u32>, values: Array<Address>, out: Out<Id>, context: Current,
        ) => link::create((count, options, values), out, context);
        cuLinkCreate_v2 @6050 (
            count: u32, options: Array<u32>, values: Array<Address>, out: Out<Id>, context: Current,
        ) => link::create((count, options, values), out, context);
        cuLinkAddData @5050 (
            link: Handle<Link>, kind: u32, data: NotNull, bytes: usize, _name: Address, count: u32,
            options: Array<u32>, values: Array<Address>,
        // SAFETY: the caller passes that many bytes.
        ) => link.add(kind, Ok(Source::bytes(unsafe { data.bytes(bytes) })), (count, options, values));
        cuLinkAddData_v2 @6050 (
            link: Handle<Link>, kind: u32, data: NotNull, bytes: usize, _name: Address, count: u32,
            options: Array<u32>, values: Array<Address>,
        // SAFETY: the caller passes that many bytes.
        ) => link.add(kind, Ok(Source::bytes(unsafe { data.bytes(bytes) })), (count, options, values));
        cuLinkAddFile @5050 (
            link: Handle<Link>, kind: u32, path: Name, count: u32, options: Array<u32>,
            values: Array<Address>,
        ) => link.add(kind, Source::file(path.as_path()), (count, options, values));
        cuLinkAddFile_v2 @6050 (
            link: Handle<Link>, kind: u32, path: Name, count: u32, options: Array<u32>,
            values: Array<Address>,
        ) => link.add(kind, Source::file(path.as_path()), (count, options, values));
        cuLinkComplete @5050 (link: Handle<Link>, start: Out<Address>, bytes: Option<Out<usize>>)
            => link.complete(start, bytes);
        cuLinkDestroy @5050 (link: Handle<Link>) => link.destroy();

        // Kernels
        cuFuncGetAttribute @2020 (out: Out<i32>, attribute: u32, kernel: OfFunction)
            => function::attribute(out, attribute, &kernel.0);
        cuFuncSetAttribute @9000 (kernel: OfFunction, attribute: u32, value: i32)
            => function::set_attribute(&kernel.0, attribute, value);
        cuFuncSetCacheConfig @3000 (_kernel: OfFunction, choice: u32) => function::prefer(choice, 3);
        cuFuncSetSharedMemConfig @4020 (_kernel: OfFunction, choice: u32)
            => function::prefer(choice, 2);
        cuFuncGetName @12030 (out: Out<Address>, kernel: OfFunction)
            => out.set(function::name(&kernel.0));
        cuFuncGetParamInfo @12040 (
            kernel: OfFunction, index: usize, offset: Out<usize>, size: Option<Out<usize>>,
        ) => function::parameter(&kernel.0, index, offset, size);
        cuFuncGetModule @11000 (out: Out<Id>, kernel: OfFunction)
            => out.set(module::handle_of(kernel.0.module()));
        cuFuncIsLoaded @12040 (out: Out<u32>, _kernel: OfFunction) => out.set(1);
        cuFuncLoad @12040 (_kernel: OfFunction) => Ok(());
        cuKernelGetFunction @12000 (out: Out<Id>, kernel: OfLibrary, api: Api)
            => out.set(function::function_of(&function::resolve(kernel.0, || Current::get(api))?).id);
        cuKernelGetLibrary @12050 (out: Out<Id>, kernel: Handle<LibraryKernel>)
            => out.set(kernel.library);
        cuKernelGetName @12030 (out: Out<Address>, kernel: OfLibrary, api: Api)
            => out.set(function::name(&function::anywhere(kernel.0, api)?));
        cuKernelGetParamInfo @12040 (
            kernel: OfLibrary, index: usize, offset: Out<usize>, size: Option<Out<usize>>, api: Api,
        ) => function::parameter(&function::anywhere(kernel.0, api)?, index, offset, size);
        cuKernelGetAttribute @12000 (
            out: Out<i32>, attribute: u32, kernel: OfLibrary, device: Ordinal, api: Api,
        ) => function::attribute(out, attribute, &function::on_device(kernel.0, device, api)?);
        cuKernelSetAttribute @12000 (
            attribute: u32, value: i32, kernel: OfLibrary, device: Ordinal, api: Api,
        ) => function::set_device_attribute(kernel.0, (attribute, value), device, api);
        cuKernelSetCacheConfig @12000 (kernel: OfLibrary, choice: u32, device: Ordinal, api: Api)
            => function::on_device(kernel.0, device, api).and(function::prefer(choice, 3));
        cuOccupancyMaxActiveBlocksPerMultiprocessor @6050 (
            out: Out<u32>, kernel: Kernel, threads: i32, shared: u64,
        ) => function::resident_blocks(out, &kernel, threads, shared, 0);
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags @7000 (
            out: Out<u32>, kernel: Kernel, threads: i32, shared: u64, flags: u32,
        ) => function::resident_blocks(out, &kernel, threads, shared, flags);
        cuOccupancyAvailableDynamicSMemPerBlock @10020 (
            out: Out<u64>, kernel: Kernel, blocks: i32, threads: i32,
        ) => function::available_shared(out, &kernel, blocks, threads);
        cuOccupancyMaxPotentialBlockSize @6050 (
            grid: Out<u32>, block: Out<u32>, kernel: Kernel, varying: Option<SharedForBlock>,
            fixed: u64, limit: i32,
        ) => function::best_block((grid, block), &kernel, (varying, fixed), limit, 0);
        cuOccupancyMaxPotentialBlockSizeWithFlags @7000 (
            grid: Out<u32>, block: Out<u32>, kernel: Kernel, varying: Option<SharedForBlock>,
            fixed: u64, limit: i32, flags: u32,
        ) => function::best_block((grid, block), &kernel, (varying, fixed), limit, flags);
        cuOccupancyMaxActiveClusters @11070 (
            out: Out<u32>, kernel: Id, config: In<DriverLaunch>, call: Call,
        ) => config.0.ask(out, kernel, Kernel::resident_clusters, call);
        cuOccupancyMaxPotentialClusterSize @11070 (
            out: Out<u32>, kernel: Id, config: In<DriverLaunch>, call: Call,
        ) => config.0.ask(out, kernel, Kernel::largest_cluster, call);

        // Launches
        cuLaunchKernel @4000 +_ptsz (
            kernel: Id, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32,
            stream: Stream, arguments: Array<Address>, extra: Array<Address>,
        )
            => launch::kernel(kernel, launch::shape([gx, gy, gz], [bx, by, bz], shared), &stream,
                (arguments, extra));
        cuLaunchCooperativeKernel @9000 +_ptsz (
            kernel: Id, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32,
            stream: Stream, arguments: Array<Address>,
        )
            => launch::cooperative(kernel, launch::shape([gx, gy, gz], [bx, by, bz], shared),
                &stream, arguments);
        cuLaunchKernelEx @11060 +_ptsz (
            config: In<DriverLaunch>, kernel: Id, arguments: Array<Address>, extra: Array<Address>,
            call: Call,
        ) => config.0.launch(kernel, (arguments, extra), call);
    }
}
