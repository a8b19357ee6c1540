//! Which form of each operation runs, and on what.

use crate::diagnostic::{Result, fault};
use candle_core::{Device, Tensor};
use std::sync::LazyLock;

/// Which form of each operation runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kernels {
    /// SIMD kernels, chosen for the processor when the program starts.
    #[default]
    Fused,
    /// Ordinary candle operations. Far slower, and the reference that the fused kernels are tested against.
    Plain,
    /// Like `Plain`, with no batching: each operation of each example runs alone. The reference for batching.
    Single,
    /// Like `Plain` on the first CUDA device for networks and their optimisers, and like `Fused` for the rest. It needs the
    /// cargo feature `cuda`.
    Cuda,
}

impl Kernels {
    /// Where networks run.
    pub(crate) fn device(self) -> Result<&'static Device> {
        static CUDA: LazyLock<Result<Device>> = LazyLock::new(first_gpu);
        if self == Kernels::Cuda { CUDA.as_ref().map_err(Clone::clone) } else { Ok(&Device::Cpu) }
    }

    /// Whether what is outside networks has its fused form.
    pub(crate) fn fuses_the_rest(self) -> bool {
        matches!(self, Kernels::Fused | Kernels::Cuda)
    }
}

#[cfg(not(feature = "cuda"))]
fn first_gpu() -> Result<Device> {
    Err(fault("this build of lgc has no CUDA", "install it with `--features cuda`, or use the device `cpu`"))
}

#[cfg(feature = "cuda")]
fn first_gpu() -> Result<Device> {
    use candle_core::cuda::WrapErr;
    use candle_core::cuda::cudarc::driver::result::{device::get_mem_pool, mem_pool::set_attribute};
    use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    let open = || {
        // `new_cuda` gives each thread a stream, so that one could read what another has yet to write.
        let device = Device::new_cuda_with_stream(0)?;
        let (cuda, mut kept) = (device.as_cuda_device()?, u64::MAX);
        // SAFETY: one stream orders all the work, and the attribute is a 64-bit integer.
        unsafe {
            cuda.disable_event_tracking();
            // Otherwise each wait for a result hands the freed memory back, and each step maps it again.
            let pool = get_mem_pool(cuda.cuda_stream().context().cu_device()).w()?;
            set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut kept).cast()).w()?;
        }
        candle_core::Result::Ok(device)
    };
    open().map_err(|error| {
        fault(format!("cannot use CUDA: {}", super::without_backtrace(error)), "check that `nvidia-smi` shows a GPU")
    })
}

/// The tensors on one device, which is the GPU if any of them is there.
pub(super) fn together(tensors: Vec<Tensor>) -> Result<Vec<Tensor>> {
    let Some(device) = tensors.iter().map(Tensor::device).find(|device| !device.is_cpu()) else { return Ok(tensors) };
    Ok(tensors.iter().map(|tensor| tensor.to_device(device)).collect::<Result<_, _>>()?)
}

/// On the CPU. A GPU gives each sum to one of its processors, so the rows are summed first.
pub(super) fn sum_of_squares(x: &Tensor) -> Result<Tensor> {
    let squares = if x.rank() > 1 { x.sqr()?.flatten_from(1)?.sum(1)? } else { x.sqr()? };
    Ok(squares.sum_all()?.to_device(&Device::Cpu)?)
}
