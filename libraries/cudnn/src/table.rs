//! The functions of `libcudnn.so`.

use std::ffi::c_char;
use std::sync::Mutex;

use gantry_library::{Address, Binding, Handle, In, Out, Result, Stream, exports, refuse};

use crate::algorithms;
use crate::batch_norm::{self, Norm};
use crate::convolution::Computes::{Filter, Input, Output};
use crate::ctc::{self, LOSSES, Loss};
use crate::descriptors::HANDLES;
use crate::graph;
use crate::legacy::{self, CONVOLUTIONS, FILTERS, Performance, Problem};
use crate::recurrent::{
    self, Call, DROPOUT_STATE_BYTES, DROPOUTS, NETWORKS, Network, SEQUENCES, Sequences,
};
use crate::spatial::{self, Sampler, TRANSFORMERS};
use crate::status::{self, CUDNN, VERSION};
use crate::tensor::{Shape, TENSORS, at_least, dimensions, format_numbered, number_of, report};

/// A host's float, or its double if the tensors are of doubles.
type Factor = In<f32>;

fn wide<const N: usize>(values: [i32; N]) -> Vec<i64> {
    values.map(i64::from).into()
}

fn each<const N: usize>(places: [Out<i32>; N], values: &[usize]) -> Result {
    if values.len() != N {
        refuse!("the descriptor does not have 4 dimensions");
    }
    places
        .into_iter()
        .zip(values)
        .try_for_each(|(place, &value)| place.set("a dimension", value as i32))
}

exports! {
    CUDNN, "cudnn";
    cudnnGetVersion() -> usize => (VERSION[0] * 10000 + VERSION[1] * 100 + VERSION[2]) as usize;
    cudnnGetCudartVersion() -> usize => 13000;
    cudnnGetMaxDeviceVersion() -> usize => 1200;
    cudnnGetProperty(property: i32, value: Out<i32>) => match VERSION.get(property as usize) {
        Some(&part) => value.set("value", part),
        None => refuse!("there is no property {property}"),
    };
    cudnnGetErrorString(code: i32) -> *const c_char => status::name(code).as_ptr();
    // The reason has gone to standard error.
    cudnnGetLastErrorString(message: Out<u8>, size: usize) -> () => if size > 0 { _ = message.set("message", 0) };
    cudnnCreate(handle: Out<Handle>) => handle.set("handle", HANDLES.add(Mutex::new(Binding::new()?)));
    cudnnDestroy(handle: Handle) => HANDLES.remove(handle).map(drop);
    cudnnSetStream(handle: Handle, stream: Stream) => HANDLES.with(handle, |it| it.stream = stream);
    cudnnGetStream(handle: Handle, stream: Out<Stream>) => stream.set("streamId", HANDLES.with(handle, |it| it.stream)?);

    cudnnBackendCreateDescriptor(kind: i32, descriptor: Out<Handle>) => graph::create(kind, descriptor);
    cudnnBackendDestroyDescriptor(descriptor: Handle) => graph::destroy(descriptor);
    cudnnBackendFinalize(descriptor: Handle) => graph::finalize(descriptor);
    cudnnBackendSetAttribute(descriptor: Handle, name: i32, of_type: i32, count: i64, array: In<u8>)
        => graph::set(descriptor, name, of_type, count, array);
    cudnnBackendGetAttribute(descriptor: Handle, name: i32, of_type: i32, room: i64, count: Out<i64>, array: Out<u8>)
        => graph::get(descriptor, [name, of_type], room, count, array);
    cudnnBackendExecute(handle: Handle, plan: Handle, pack: Handle) => graph::execute(handle, plan, pack);

    cudnnCreateTensorDescriptor(descriptor: Out<Handle>) => TENSORS.create(descriptor);
    cudnnDestroyTensorDescriptor(descriptor: Handle) => TENSORS.destroy(descriptor);
    cudnnCreateFilterDescriptor(descriptor: Out<Handle>) => FILTERS.create(descriptor);
    cudnnDestroyFilterDescriptor(descriptor: Handle) => FILTERS.destroy(descriptor);
    cudnnCreateConvolutionDescriptor(descriptor: Out<Handle>) => CONVOLUTIONS.create(descriptor);
    cudnnDestroyConvolutionDescriptor(descriptor: Handle) => CONVOLUTIONS.destroy(descriptor);
    cudnnCreateDropoutDescriptor(descriptor: Out<Handle>) => DROPOUTS.create(descriptor);
    cudnnDestroyDropoutDescriptor(descriptor: Handle) => DROPOUTS.destroy(descriptor);
    cudnnCreateRNNDescriptor(descriptor: Out<Handle>) => NETWORKS.create(descriptor);
    cudnnDestroyRNNDescriptor(descriptor: Handle) => NETWORKS.destroy(descriptor);
    cudnnCreateRNNDataDescriptor(descriptor: Out<Handle>) => SEQUENCES.create(descriptor);
    cudnnDestroyRNNDataDescriptor(descriptor: Handle) => SEQUENCES.destroy(descriptor);
    cudnnCreateSpatialTransformerDescriptor(descriptor: Out<Handle>) => TRANSFORMERS.create(descriptor);
    cudnnDestroySpatialTransformerDescriptor(descriptor: Handle) => TRANSFORMERS.destroy(descriptor);
    cudnnCreateCTCLossDescriptor(descriptor: Out<Handle>) => LOSSES.create(descriptor);
    cudnnDestroyCTCLossDescriptor(descriptor: Handle) => LOSSES.destroy(descriptor);

    cudnnSetTensor4dDescriptor(tensor: Handle, order: i32, format: i32, n: i32, c: i32, h: i32, w: i32)
        => TENSORS.set(tensor, Shape::packed(format_numbered(format)?, order, &wide([n, c, h, w]))?);
    cudnnSetTensor4dDescriptorEx(
        tensor: Handle, format: i32, n: i32, c: i32, h: i32, w: i32, ns: i32, cs: i32, hs: i32, ws: i32,
    ) => TENSORS.set(tensor, Shape::new(format_numbered(format)?, &wide([n, c, h, w]), &wide([ns, cs, hs, ws]))?);
    cudnnSetTensorNdDescriptor(tensor: Handle, format: i32, count: i32, sizes: In<i32>, strides: In<i32>) => {
        let sizes = at_least(2, dimensions("dimA", sizes, count)?)?;
        let strides = dimensions("strideA", strides, count)?;
        TENSORS.set(tensor, Shape::new(format_numbered(format)?, &sizes, &strides)?)
    };
    cudnnSetTensorNdDescriptorEx(tensor: Handle, order: i32, format: i32, count: i32, sizes: In<i32>) => {
        let sizes = at_least(2, dimensions("dimA", sizes, count)?)?;
        TENSORS.set(tensor, Shape::packed(format_numbered(format)?, order, &sizes)?)
    };
    cudnnGetTensorNdDescriptor(
        tensor: Handle, room: i32, format: Out<i32>, count: Out<i32>, sizes: Out<i32>, strides: Out<i32>,
    ) => {
        let shape = TENSORS.get(tensor)?;
        format.set("dataType", number_of(shape.format))?;
        count.set("nbDims", shape.sizes.len() as i32)?;
        report("dimA", sizes, room, &shape.sizes)?;
        report("strideA", strides, room, &shape.strides)
    };

    cudnnSetFilter4dDescriptor(filter: Handle, format: i32, order: i32, k: i32, c: i32, h: i32, w: i32)
        => legacy::set_filter(filter, format, order, &wide([k, c, h, w]));
    cudnnSetFilterNdDescriptor(filter: Handle, format: i32, order: i32, count: i32, sizes: In<i32>)
        => legacy::set_filter(filter, format, order, &at_least(3, dimensions("filterDimA", sizes, count)?)?);
    cudnnGetFilterNdDescriptor(
        filter: Handle, room: i32, format: Out<i32>, order: Out<i32>, count: Out<i32>, sizes: Out<i32>,
    ) => {
        let (shape, its_order) = FILTERS.get(filter)?;
        format.set("dataType", number_of(shape.format))?;
        order.set("format", its_order)?;
        count.set("nbDims", shape.sizes.len() as i32)?;
        report("filterDimA", sizes, room, &shape.sizes)
    };
    cudnnSetConvolution2dDescriptor(
        conv: Handle, pad_h: i32, pad_w: i32, u: i32, v: i32, dilation_h: i32, dilation_w: i32, mode: i32, format: i32,
    ) => legacy::set_window(conv, [[pad_h, pad_w], [u, v], [dilation_h, dilation_w]].map(wide), mode, format);
    cudnnSetConvolutionNdDescriptor(
        conv: Handle, count: i32, padding: In<i32>, strides: In<i32>, dilations: In<i32>, mode: i32, format: i32,
    ) => {
        let (padding, strides) = (dimensions("padA", padding, count)?, dimensions("filterStrideA", strides, count)?);
        legacy::set_window(conv, [padding, strides, dimensions("dilationA", dilations, count)?], mode, format)
    };
    cudnnSetConvolutionGroupCount(conv: Handle, groups: i32) => legacy::set_groups(conv, groups);
    cudnnSetConvolutionMathType(conv: Handle, math: i32) => legacy::set_math(conv, math);
    cudnnGetConvolution2dForwardOutputDim(
        conv: Handle, x: Handle, filter: Handle, n: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
    ) => each([n, c, h, w], &legacy::output(conv, x, filter)?);
    cudnnGetConvolutionNdForwardOutputDim(conv: Handle, x: Handle, filter: Handle, room: i32, sizes: Out<i32>)
        => report("tensorOuputDimA", sizes, room, &legacy::output(conv, x, filter)?);

    cudnnGetConvolutionForwardAlgorithmMaxCount(_handle: Handle, count: Out<i32>)
        => count.set("count", algorithms::count(Output));
    [cudnnGetConvolutionForwardAlgorithm_v7: (), cudnnFindConvolutionForwardAlgorithm: ()] (
        handle: Handle, xDesc: Handle, wDesc: Handle, conv: Handle, yDesc: Handle,
        wanted: i32, count: Out<i32>, results: Out<Performance>,
    ) => Problem::new(handle, Output, [xDesc, wDesc, yDesc, conv])?.recommend(wanted, count, results);
    cudnnFindConvolutionForwardAlgorithmEx(
        handle: Handle, xDesc: Handle, _x: Address, wDesc: Handle, _w: Address, conv: Handle, yDesc: Handle,
        _y: Address, wanted: i32, count: Out<i32>, results: Out<Performance>, _workspace: Address, _bytes: usize,
    ) => Problem::new(handle, Output, [xDesc, wDesc, yDesc, conv])?.recommend(wanted, count, results);
    cudnnGetConvolutionForwardWorkspaceSize(
        handle: Handle, xDesc: Handle, wDesc: Handle, conv: Handle, yDesc: Handle, algo: i32, bytes: Out<usize>,
    ) => Problem::new(handle, Output, [xDesc, wDesc, yDesc, conv])?.by(algo).and_then(|_| bytes.set("sizeInBytes", 0));
    cudnnConvolutionForward(
        handle: Handle, alpha: Factor, xDesc: Handle, x: Address, wDesc: Handle, w: Address, conv: Handle,
        algo: i32, _workspace: Address, _bytes: usize, beta: Factor, yDesc: Handle, y: Address,
    ) => Problem::new(handle, Output, [xDesc, wDesc, yDesc, conv])?.by(algo)?.submit([alpha, beta], [x, w, y]);

    cudnnGetConvolutionBackwardDataAlgorithmMaxCount(_handle: Handle, count: Out<i32>)
        => count.set("count", algorithms::count(Input));
    [cudnnGetConvolutionBackwardDataAlgorithm_v7: (), cudnnFindConvolutionBackwardDataAlgorithm: ()] (
        handle: Handle, wDesc: Handle, yDesc: Handle, conv: Handle, xDesc: Handle,
        wanted: i32, count: Out<i32>, results: Out<Performance>,
    ) => Problem::new(handle, Input, [xDesc, wDesc, yDesc, conv])?.recommend(wanted, count, results);
    cudnnFindConvolutionBackwardDataAlgorithmEx(
        handle: Handle, wDesc: Handle, _w: Address, yDesc: Handle, _y: Address, conv: Handle, xDesc: Handle,
        _x: Address, wanted: i32, count: Out<i32>, results: Out<Performance>, _workspace: Address, _bytes: usize,
    ) => Problem::new(handle, Input, [xDesc, wDesc, yDesc, conv])?.recommend(wanted, count, results);
    cudnnGetConvolutionBackwardDataWorkspaceSize(
        handle: Handle, wDesc: Handle, yDesc: Handle, conv: Handle, xDesc: Handle, algo: i32, bytes: Out<usize>,
    ) => Problem::new(handle, Input, [xDesc, wDesc, yDesc, conv])?.by(algo).and_then(|_| bytes.set("sizeInBytes", 0));
    cudnnConvolutionBackwardData(
        handle: Handle, alpha: Factor, wDesc: Handle, w: Address, yDesc: Handle, y: Address, conv: Handle,
        algo: i32, _workspace: Address, _bytes: usize, beta: Factor, xDesc: Handle, x: Address,
    ) => Problem::new(handle, Input, [xDesc, wDesc, yDesc, conv])?.by(algo)?.submit([alpha, beta], [x, w, y]);

    cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(_handle: Handle, count: Out<i32>)
        => count.set("count", algorithms::count(Filter));
    [cudnnGetConvolutionBackwardFilterAlgorithm_v7: (), cudnnFindConvolutionBackwardFilterAlgorithm: ()] (
        handle: Handle, xDesc: Handle, yDesc: Handle, conv: Handle, wDesc: Handle,
        wanted: i32, count: Out<i32>, results: Out<Performance>,
    ) => Problem::new(handle, Filter, [xDesc, wDesc, yDesc, conv])?.recommend(wanted, count, results);
    cudnnFindConvolutionBackwardFilterAlgorithmEx(
        handle: Handle, xDesc: Handle, _x: Address, yDesc: Handle, _y: Address, conv: Handle, wDesc: Handle,
        _w: Address, wanted: i32, count: Out<i32>, results: Out<Performance>, _workspace: Address, _bytes: usize,
    ) => Problem::new(handle, Filter, [xDesc, wDesc, yDesc, conv])?.recommend(wanted, count, results);
    cudnnGetConvolutionBackwardFilterWorkspaceSize(
        handle: Handle, xDesc: Handle, yDesc: Handle, conv: Handle, wDesc: Handle, algo: i32, bytes: Out<usize>,
    ) => Problem::new(handle, Filter, [xDesc, wDesc, yDesc, conv])?.by(algo).and_then(|_| bytes.set("sizeInBytes", 0));
    cudnnConvolutionBackwardFilter(
        handle: Handle, alpha: Factor, xDesc: Handle, x: Address, yDesc: Handle, y: Address, conv: Handle,
        algo: i32, _workspace: Address, _bytes: usize, beta: Factor, wDesc: Handle, w: Address,
    ) => Problem::new(handle, Filter, [xDesc, wDesc, yDesc, conv])?.by(algo)?.submit([alpha, beta], [x, w, y]);

    cudnnDeriveBNTensorDescriptor(derived: Handle, x: Handle, mode: i32)
        => TENSORS.set(derived, batch_norm::parameters_for(&TENSORS.get(x)?, mode)?);
    cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
        _handle: Handle, _mode: i32, ops: i32, _x: Handle, _z: Handle, _y: Handle, _scale: Handle,
        _activation: Handle, bytes: Out<usize>,
    ) => batch_norm::plain(ops).and_then(|()| bytes.set("sizeInBytes", 0));
    cudnnGetBatchNormalizationBackwardExWorkspaceSize(
        _handle: Handle, _mode: i32, ops: i32, _x: Handle, _y: Handle, _dy: Handle, _dz: Handle, _dx: Handle,
        _scale: Handle, _activation: Handle, bytes: Out<usize>,
    ) => batch_norm::plain(ops).and_then(|()| bytes.set("sizeInBytes", 0));
    cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
        _handle: Handle, _mode: i32, ops: i32, _activation: Handle, _x: Handle, bytes: Out<usize>,
    ) => batch_norm::plain(ops).and_then(|()| bytes.set("sizeInBytes", 0));
    cudnnBatchNormalizationForwardInference(
        handle: Handle, mode: i32, alpha: Factor, beta: Factor, xDesc: Handle, x: Address, yDesc: Handle, y: Address,
        scaleDesc: Handle, scale: Address, bias: Address, mean: Address, variance: Address, epsilon: f64,
    ) => Norm::new(handle, mode, (xDesc, x), (scaleDesc, scale), epsilon)?
        .infer([alpha, beta], (yDesc, y), [bias, mean, variance]);
    cudnnBatchNormalizationForwardTraining(
        handle: Handle, mode: i32, alpha: Factor, beta: Factor, xDesc: Handle, x: Address, yDesc: Handle, y: Address,
        scaleDesc: Handle, scale: Address, bias: Address, momentum: f64, mean: Address, variance: Address,
        epsilon: f64, savedMean: Address, savedInverse: Address,
    ) => Norm::new(handle, mode, (xDesc, x), (scaleDesc, scale), epsilon)?
        .train([alpha, beta], ((yDesc, y), bias), (momentum, [mean, variance]), [savedMean, savedInverse]);
    cudnnBatchNormalizationForwardTrainingEx(
        handle: Handle, mode: i32, ops: i32, alpha: Factor, beta: Factor, xDesc: Handle, x: Address, _zDesc: Handle,
        _z: Address, yDesc: Handle, y: Address, scaleDesc: Handle, scale: Address, bias: Address, momentum: f64,
        mean: Address, variance: Address, epsilon: f64, savedMean: Address, savedInverse: Address,
    ) => batch_norm::plain(ops).and_then(|()| Norm::new(handle, mode, (xDesc, x), (scaleDesc, scale), epsilon))?
        .train([alpha, beta], ((yDesc, y), bias), (momentum, [mean, variance]), [savedMean, savedInverse]);
    cudnnBatchNormalizationBackward(
        handle: Handle, mode: i32, alpha: Factor, beta: Factor, alphaParam: Factor, betaParam: Factor, xDesc: Handle,
        x: Address, dyDesc: Handle, dy: Address, dxDesc: Handle, dx: Address, scaleDesc: Handle, scale: Address,
        dscale: Address, dbias: Address, epsilon: f64, mean: Address, inverse: Address,
    ) => Norm::new(handle, mode, (xDesc, x), (scaleDesc, scale), epsilon)?.differentiate(
        [alpha, beta, alphaParam, betaParam], [(dyDesc, dy), (dxDesc, dx)], [dscale, dbias], [mean, inverse],
    );
    cudnnBatchNormalizationBackwardEx(
        handle: Handle, mode: i32, ops: i32, alpha: Factor, beta: Factor, alphaParam: Factor, betaParam: Factor,
        xDesc: Handle, x: Address, _yDesc: Handle, _y: Address, dyDesc: Handle, dy: Address, _dzDesc: Handle,
        _dz: Address, dxDesc: Handle, dx: Address, scaleDesc: Handle, scale: Address, _bias: Address,
        dscale: Address, dbias: Address, epsilon: f64, mean: Address, inverse: Address,
    ) => batch_norm::plain(ops).and_then(|()| Norm::new(handle, mode, (xDesc, x), (scaleDesc, scale), epsilon))?
        .differentiate(
            [alpha, beta, alphaParam, betaParam], [(dyDesc, dy), (dxDesc, dx)], [dscale, dbias], [mean, inverse],
        );

    cudnnDropoutGetStatesSize(_handle: Handle, bytes: Out<usize>) => bytes.set("sizeInBytes", DROPOUT_STATE_BYTES);
    cudnnSetDropoutDescriptor(dropout: Handle, handle: Handle, p: f32, states: Address, bytes: usize, seed: u64)
        => recurrent::set_dropout([dropout, handle], p, (bytes, states), Some(seed));
    cudnnRestoreDropoutDescriptor(dropout: Handle, handle: Handle, p: f32, states: Address, bytes: usize, _seed: u64)
        => recurrent::set_dropout([dropout, handle], p, (bytes, states), None);
    cudnnSetRNNDescriptor_v8(
        rnn: Handle, algo: i32, cell: i32, bias: i32, direction: i32, input: i32, format: i32, precision: i32,
        math: i32, inputs: i32, hidden: i32, projected: i32, layers: i32, dropout: Handle, flags: u32,
    ) => {
        let modes = [cell, bias, direction, input, format, math];
        let network = Network::new(modes, [inputs, hidden, projected, layers], dropout)?;
        network.check_method(algo, precision, flags)?;
        NETWORKS.set(rnn, network)
    };
    cudnnSetRNNDataDescriptor(
        data: Handle, format: i32, layout: i32, steps: i32, batch: i32, width: i32, lengths: In<i32>, padding: In<u8>,
    ) => SEQUENCES.set(data, Sequences::new([format, layout], [steps, batch, width], lengths, padding)?);
    cudnnGetRNNWeightSpaceSize(_handle: Handle, rnn: Handle, bytes: Out<usize>)
        => NETWORKS.get(rnn).and_then(|it| bytes.set("weightSpaceSize", it.weight_count() * it.format.bytes()));
    cudnnGetRNNWeightParams(
        _handle: Handle, rnn: Handle, layer: i32, bytes: usize, weights: Address, id: i32, mDesc: Handle,
        mAddr: Out<Address>, bDesc: Handle, bAddr: Out<Address>,
    ) => recurrent::weight_parameters(rnn, [layer, id], (bytes, weights), [(mDesc, mAddr), (bDesc, bAddr)]);
    cudnnGetRNNTempSpaceSizes(handle: Handle, rnn: Handle, mode: i32, x: Handle, work: Out<usize>, reserve: Out<usize>) => {
        let bytes = Call::new(handle, rnn, x)?.reserve_bytes();
        work.offer("workSpaceSize", 0)?;
        reserve.offer("reserveSpaceSize", if mode == 0 { 0 } else { bytes })
    };
    cudnnRNNForward(
        handle: Handle, rnn: Handle, mode: i32, _lengths: Address, xDesc: Handle, x: Address, yDesc: Handle,
        y: Address, hDesc: Handle, hx: Address, hy: Address, cDesc: Handle, cx: Address, cy: Address,
        weightBytes: usize, weights: Address, _workBytes: usize, _work: Address, reserveBytes: usize, reserve: Address,
    ) => Call::new(handle, rnn, xDesc)?.forward(
        mode, (x, yDesc, y), ([hDesc, cDesc], [hx, cx], [hy, cy]), [(weightBytes, weights), (reserveBytes, reserve)],
    );
    cudnnRNNBackwardData_v8(
        handle: Handle, rnn: Handle, _lengths: Address, yDesc: Handle, _y: Address, dy: Address, xDesc: Handle,
        dx: Address, hDesc: Handle, hx: Address, dhy: Address, dhx: Address, cDesc: Handle, cx: Address, dcy: Address,
        dcx: Address, weightBytes: usize, weights: Address, _workBytes: usize, _work: Address, reserveBytes: usize,
        reserve: Address,
    ) => Call::new(handle, rnn, xDesc)?.backward_data(
        (dx, yDesc, dy), ([hDesc, cDesc], [[hx, cx], [dhy, dcy], [dhx, dcx]]),
        [(weightBytes, weights), (reserveBytes, reserve)],
    );
    cudnnRNNBackwardWeights_v8(
        handle: Handle, rnn: Handle, mode: i32, _lengths: Address, xDesc: Handle, _x: Address, _hDesc: Handle,
        _hx: Address, _yDesc: Handle, _y: Address, weightBytes: usize, dweights: Address, _workBytes: usize,
        _work: Address, reserveBytes: usize, reserve: Address,
    ) => Call::new(handle, rnn, xDesc)?.backward_weights(mode, [(weightBytes, dweights), (reserveBytes, reserve)]);

    cudnnSetSpatialTransformerNdDescriptor(st: Handle, sampler: i32, format: i32, count: i32, sizes: In<i32>)
        => spatial::set(st, sampler, format, &dimensions("dimA", sizes, count)?);
    cudnnSpatialTfGridGeneratorForward(handle: Handle, st: Handle, theta: Address, grid: Address)
        => spatial::affine(handle, st, [theta, grid], true);
    cudnnSpatialTfGridGeneratorBackward(handle: Handle, st: Handle, dgrid: Address, dtheta: Address)
        => spatial::affine(handle, st, [dtheta, dgrid], false);
    cudnnSpatialTfSamplerForward(
        handle: Handle, st: Handle, alpha: Factor, xDesc: Handle, x: Address, grid: Address, beta: Factor,
        yDesc: Handle, y: Address,
    ) => Sampler::new([handle, st], [(xDesc, x), (yDesc, y)], grid)?.sample(alpha, beta);
    cudnnSpatialTfSamplerBackward(
        handle: Handle, st: Handle, alpha: Factor, xDesc: Handle, x: Address, beta: Factor, dxDesc: Handle,
        dx: Address, alphaDgrid: Factor, dyDesc: Handle, dy: Address, grid: Address, betaDgrid: Factor, dgrid: Address,
    ) => Sampler::new([handle, st], [(xDesc, x), (dyDesc, dy)], grid)?
        .differentiate([alpha, beta, alphaDgrid, betaDgrid], (dxDesc, dx), dgrid);

    cudnnSetCTCLossDescriptor(loss: Handle, format: i32) => ctc::set(loss, format, 0);
    [cudnnSetCTCLossDescriptorEx: (), cudnnSetCTCLossDescriptor_v8: (), cudnnSetCTCLossDescriptor_v9: ()] (
        loss: Handle, format: i32, normalisation: i32,
    ) => ctc::set(loss, format, normalisation);
    cudnnGetCTCLossWorkspaceSize(
        _handle: Handle, _probs: Handle, _gradients: Handle, _labels: Address, _counts: Address, _lengths: Address,
        _algo: i32, loss: Handle, bytes: Out<usize>,
    ) => LOSSES.get(loss).and_then(|_| bytes.set("sizeInBytes", 0));
    cudnnGetCTCLossWorkspaceSize_v8(
        _handle: Handle, _algo: i32, loss: Handle, _probs: Handle, _gradients: Handle, bytes: Out<usize>,
    ) => LOSSES.get(loss).and_then(|_| bytes.set("sizeInBytes", 0));
    cudnnCTCLoss(
        handle: Handle, probsDesc: Handle, probs: Address, labels: In<i32>, counts: In<i32>, lengths: In<i32>,
        costs: Address, gradientsDesc: Handle, gradients: Address, _algo: i32, loss: Handle,
    ) => Loss::new([handle, loss], [(probsDesc, probs), (gradientsDesc, gradients)], costs)?
        .with_host_labels([labels, counts, lengths]);
    cudnnCTCLoss_v8(
        handle: Handle, _algo: i32, loss: Handle, probsDesc: Handle, probs: Address, labels: Address, counts: Address,
        lengths: Address, costs: Address, gradientsDesc: Handle, gradients: Address,
    ) => Loss::new([handle, loss], [(probsDesc, probs), (gradientsDesc, gradients)], costs)?
        .with_device_labels([labels, counts, lengths]);
}
