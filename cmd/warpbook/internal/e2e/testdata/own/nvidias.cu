// One call into each of four libraries that come as machine code. It prints "10 10 11 6".
#include <cublas_v2.h>
#include <cudnn.h>
#include <cufft.h>
#include <npp.h>

#include <cstdio>
#include <cstdlib>

#define MUST(call) if (int status = (call)) printf("%s gave %d\n", #call, status), exit(1)

float first(const void* onCard) {
    float value;
    MUST(cudaMemcpy(&value, onCard, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

int main() {
    const float values[4] = {1, 2, 3, 4}, zero = 0, six = 6;
    float *in, *out;
    MUST(cudaMalloc(&in, sizeof values));
    MUST(cudaMalloc(&out, 2 * sizeof values));
    MUST(cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice));

    cublasHandle_t blas;
    float sum;
    MUST(cublasCreate(&blas));
    MUST(cublasSasum(blas, 4, in, 1, &sum));
    printf("%g", sum);

    cufftHandle plan;
    MUST(cufftPlan1d(&plan, 4, CUFFT_R2C, 1));
    MUST(cufftExecR2C(plan, in, reinterpret_cast<cufftComplex*>(out)));
    printf(" %g", first(out));

    cudaDeviceProp card;
    MUST(cudaGetDeviceProperties(&card, 0));
    NppStreamContext npp = {nullptr, 0, card.multiProcessorCount, card.maxThreadsPerMultiProcessor, card.maxThreadsPerBlock,
                            card.sharedMemPerBlock, card.major, card.minor};
    MUST(nppsAddC_32f_Ctx(in, 10, out, 4, npp));
    printf(" %g", first(out));

    cudnnHandle_t dnn;
    cudnnTensorDescriptor_t tensor;
    MUST(cudnnCreate(&dnn));
    MUST(cudnnCreateTensorDescriptor(&tensor));
    MUST(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 4));
    MUST(cudnnAddTensor(dnn, &six, tensor, in, &zero, tensor, out));
    printf(" %g\n", first(out));
}
