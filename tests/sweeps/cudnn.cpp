// cuDNN's descriptors, convolutions, batch norm and recurrent layers.
#include <cudnn.h>

#include "operands.h"

cudnnHandle_t dnn;

void start() {
  NEED(cudnnCreate(&dnn));
  NEED(cudnnSetStream(dnn, stream));
}

constexpr auto kNchw = CUDNN_TENSOR_NCHW;
constexpr auto kFloat = CUDNN_DATA_FLOAT;
const float kOne[2] = {1}, kZero[2] = {};

cudnnTensorDescriptor_t tensor() {
  cudnnTensorDescriptor_t it;
  NEED(cudnnCreateTensorDescriptor(&it));
  return it;
}

LAZY(cudnnFilterDescriptor_t, filter, NEED(cudnnCreateFilterDescriptor(&it)))
LAZY(cudnnConvolutionDescriptor_t, convolution, NEED(cudnnCreateConvolutionDescriptor(&it)))
LAZY(cudnnRNNDescriptor_t, network, NEED(cudnnCreateRNNDescriptor(&it)))
LAZY(cudnnRNNDataDescriptor_t, sequences, NEED(cudnnCreateRNNDataDescriptor(&it)))
LAZY(cudnnDropoutDescriptor_t, dropout, NEED(cudnnCreateDropoutDescriptor(&it)); NEED(cudnnSetDropoutDescriptor(it, dnn, 0, nullptr, 0, 0)))

// The pass is forward, to the data or to the filter.
int convolve(int pass, cudnnTensorFormat_t format, cudnnDataType_t type, cudnnDataType_t compute, int groups, int side, int pad, int stride, int dilation, cudnnConvolutionMode_t mode, cudnnConvolutionFwdAlgo_t algorithm, int taller, float* x, float* w, float* y) {
  const auto from = tensor(), to = tensor();
  int n, c, height, width;
  STEP(1, cudnnSetTensor4dDescriptor(from, format, type, 2, 4, 5, 5));
  STEP(2, cudnnSetFilter4dDescriptor(filter(), type, format, 4, groups > 0 ? 4 / groups : 4, side, side));
  STEP(3, cudnnSetConvolution2dDescriptor(convolution(), pad, pad, stride, stride, dilation, dilation, mode, compute));
  STEP(4, cudnnSetConvolutionGroupCount(convolution(), groups) | cudnnSetConvolutionMathType(convolution(), CUDNN_FMA_MATH));
  STEP(5, cudnnGetConvolution2dForwardOutputDim(convolution(), from, filter(), &n, &c, &height, &width));
  STEP(6, cudnnSetTensor4dDescriptor(to, format, type, n, c, height + taller, width));
  const size_t bytes = sweep::kWorkspaceBytes;
  if (pass == 0) return cudnnConvolutionForward(dnn, kOne, from, x, filter(), w, convolution(), algorithm, workspace(), bytes, kZero, to, y);
  if (pass == 1) return cudnnConvolutionBackwardData(dnn, kOne, filter(), w, to, y, convolution(), cudnnConvolutionBwdDataAlgo_t(algorithm), workspace(), bytes, kZero, from, x);
  return cudnnConvolutionBackwardFilter(dnn, kOne, from, x, to, y, convolution(), cudnnConvolutionBwdFilterAlgo_t(algorithm), workspace(), bytes, kZero, filter(), w);
}

// The pass is inference, training or the gradients.
int normalize(int pass, cudnnBatchNormMode_t mode, cudnnTensorFormat_t from_format, cudnnTensorFormat_t to_format, cudnnDataType_t type, cudnnDataType_t scale_type, int n, int side, int scales, double epsilon, float* x, float* y, float* scale, float* mean, float* variance) {
  const auto from = tensor(), to = tensor(), each = tensor();
  const int wide = mode == CUDNN_BATCHNORM_PER_ACTIVATION ? side : 1;
  STEP(1, cudnnSetTensor4dDescriptor(from, from_format, type, n, 3, side, side) | cudnnSetTensor4dDescriptor(to, to_format, type, n, 3, side, side));
  STEP(2, cudnnSetTensor4dDescriptor(each, kNchw, scale_type, 1, scales, wide, wide));
  if (pass == 0) return cudnnBatchNormalizationForwardInference(dnn, mode, kOne, kZero, from, x, to, y, each, scale, scale, mean, variance, epsilon);
  if (pass == 1) return cudnnBatchNormalizationForwardTraining(dnn, mode, kOne, kZero, from, x, to, y, each, scale, scale, 0.5, mean, variance, epsilon, nullptr, nullptr);
  return cudnnBatchNormalizationBackward(dnn, mode, kOne, kZero, kOne, kZero, from, x, from, x + 256, to, y, each, scale, mean, variance, epsilon, nullptr, nullptr);
}

int weigh(cudnnRNNAlgo_t algorithm, cudnnRNNMode_t cell, cudnnRNNBiasMode_t bias, cudnnDirectionMode_t direction, cudnnDataType_t type, cudnnDataType_t compute, cudnnMathType_t math, int input, int hidden, int projection, int layers, unsigned flags, size_t* bytes) {
  STEP(1, cudnnSetRNNDescriptor_v8(network(), algorithm, cell, bias, direction, CUDNN_LINEAR_INPUT, type, compute, math, input, hidden, projection, layers, dropout(), flags));
  return cudnnGetRNNWeightSpaceSize(dnn, network(), bytes);
}

void list_calls() {
  SWEEP_NEAR(cudnnSetTensor4dDescriptor, tensor(), kNchw, kFloat, 2, 3, 4, 5);
  SWEEP_NEAR(cudnnSetTensor4dDescriptorEx, tensor(), kFloat, 2, 3, 4, 5, 60, 20, 5, 1);
  SWEEP_NEAR(cudnnSetTensorNdDescriptor, tensor(), kFloat, 4, in(2, 3, 4, 5, 1, 1, 1, 1), in(60, 20, 5, 1, 1, 1, 1, 1));
  SWEEP_NEAR(cudnnSetTensorNdDescriptorEx, tensor(), kNchw, kFloat, 4, fixed(in(2, 3, 4, 5, 1, 1, 1, 1)));
  SWEEP_NEAR(cudnnSetFilterNdDescriptor, filter(), kFloat, kNchw, 4, in(2, 3, 4, 5, 1, 1, 1, 1));
  SWEEP_NEAR(cudnnSetConvolutionNdDescriptor, convolution(), 2, in(1, 1, 1, 1), in(1, 1, 1, 1), in(1, 1, 1, 1), CUDNN_CONVOLUTION, kFloat);
  SWEEP_NEAR(cudnnSetConvolutionMathType, convolution(), CUDNN_DEFAULT_MATH);
  SWEEP_NEAR(cudnnSetDropoutDescriptor, dropout(), dnn, 0.5, workspace(), 1 << 24, fixed(1));
  SWEEP_NEAR(cudnnSetRNNDataDescriptor, sequences(), kFloat, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, 3, 2, 4, in(3, 2, 1, 1), nullptr);
  SWEEP_NEAR(cudnnSetRNNDataDescriptor, sequences(), kFloat, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, 3, 2, 4, in(3, 2, 1, 1), nullptr);
  SWEEP_NEAR(weigh, CUDNN_RNN_ALGO_STANDARD, CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL, kFloat, kFloat, CUDNN_DEFAULT_MATH, 3, 5, 5, 2, 0, out());
  SWEEP_NEAR(weigh, CUDNN_RNN_ALGO_STANDARD, CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL, CUDNN_DATA_HALF, kFloat, CUDNN_DEFAULT_MATH, 3, 5, 4, 2, 0, out());
  for (int type : {0, 1, 2, 9}) {
    for (int compute : {0, 1, 2, 9}) {
      for (int way = 0; way < 6; ++way) {
        sweep::variant = std::to_string(type) + " in " + std::to_string(compute) + ", way " + std::to_string(way) + " ";
        const auto stored = cudnnDataType_t(type), within = cudnnDataType_t(compute);
        PLAINLY(convolve, way % 3, cudnnTensorFormat_t(way / 3), stored, within, 1, 3, 1, 1, 1, CUDNN_CROSS_CORRELATION, cudnnConvolutionFwdAlgo_t(1), 0, unwatched(), unwatched(), unwatched());
        if (way < 4) PLAINLY(weigh, cudnnRNNAlgo_t(way), CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL, stored, within, CUDNN_DEFAULT_MATH, 8, 8, 8, 2, 0, out());
      }
    }
  }
  for (int pass : {0, 1, 2}) {
    sweep::variant = "pass " + std::to_string(pass) + " ";
    SWEEP_NEAR(convolve, fixed(pass), kNchw, kFloat, kFloat, 1, 3, 1, 1, 1, CUDNN_CROSS_CORRELATION, cudnnConvolutionFwdAlgo_t(1), 0, operand(), operand(), operand());
    SWEEP_NEAR(normalize, fixed(pass), CUDNN_BATCHNORM_SPATIAL, kNchw, kNchw, kFloat, kFloat, 2, 2, 3, 1e-5, operand(), operand(), operand(), operand(), operand());
    SWEEP_NEAR(normalize, fixed(pass), CUDNN_BATCHNORM_PER_ACTIVATION, kNchw, kNchw, kFloat, kFloat, 2, 1, 3, 1e-5, operand(), operand(), operand(), operand(), operand());
  }
}
