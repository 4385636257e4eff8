//! What compilers emit. The registration calls leave out the arguments after the name.

use super::*;

exports! {
    Runtime, "cudart13";
    implemented {
        __cudaRegisterFatBinary(wrapper: NotNull) -> Id => registration::register(wrapper);
        __cudaRegisterFatBinaryEnd(_program: Handle<Program>) => Ok(());
        __cudaUnregisterFatBinary(program: Handle<Program>) => registration::unregister(program);
        __cudaRegisterFunction(
            program: Handle<Program>, host: Address, _device: Address, name: Name,
        ) => program.add_kernel(host, name);
        __cudaRegisterVar(program: Handle<Program>, host: Address, _device: Address, name: Name)
            => program.add_variable(host, name);
        __cudaRegisterManagedVar(
            program: Handle<Program>, slot: NotNull, _device: Address, name: Name,
        ) => program.add_managed(slot, name);
        __cudaInitModule(program: Handle<Program>, context: Current) -> u8
            => program.bind_managed(context);
        __cudaGetKernel(out: Out<Id>, host: Address) => registration::kernel_handle(out, host);
        cudaGetKernel(out: Out<Id>, host: Address) => registration::kernel_handle(out, host);
        __cudaPushCallConfiguration(grid: Dim, block: Dim, shared: u64, stream: Id)
            => launch::push(Configuration { grid, block, shared, stream });
        __cudaPopCallConfiguration(
            grid: Out<Dim>, block: Out<Dim>, shared: Out<u64>, stream: Out<Id>,
        ) => launch::pop(grid, block, shared, stream);
    }
}
