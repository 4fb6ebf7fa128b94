//! A checkpoint's tensors, as the layers that use them.

use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_vecmath::{Normalize, NormalizeOptions, Sum, SumSquareSub};
use safetensors::{Dtype, SafeTensors};

/// What is wrong with a model. It completes the sentence "The model cannot be used: ...".
pub type Outcome<T> = Result<T, String>;

pub struct Checkpoint<'b>(SafeTensors<'b>);

impl<'b> Checkpoint<'b> {
    pub fn open(bytes: &'b [u8]) -> Outcome<Self> {
        SafeTensors::deserialize(bytes)
            .map(Checkpoint)
            .map_err(|error| format!("its weights are damaged ({error})"))
    }

    /// A model with a head has its encoder under `bert.`.
    pub fn tensor(&self, name: &str, shape: &[usize]) -> Outcome<Vec<f32>> {
        let found = self.0.tensor(name).or_else(|_| self.0.tensor(&format!("bert.{name}")));
        let tensor = found.map_err(|_| format!("its weights lack `{name}`"))?;
        if tensor.shape() != shape {
            return Err(format!("`{name}` has the shape {:?}, where {shape:?} is due", tensor.shape()));
        }
        let halves = || tensor.data().as_chunks().0.iter().copied();
        Ok(match tensor.dtype() {
            Dtype::F32 => tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            Dtype::F16 => halves().map(|bytes| half::f16::from_le_bytes(bytes).to_f32()).collect(),
            Dtype::BF16 => halves().map(|bytes| half::bf16::from_le_bytes(bytes).to_f32()).collect(),
            other => return Err(format!("its weights are {other:?}, and not floats")),
        })
    }

    /// Several layers over one input become one, with their outputs side by side.
    pub fn linear(&self, names: &[String], inputs: usize, outputs: usize) -> Outcome<Linear> {
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            weights.extend(self.tensor(&format!("{name}.weight"), &[outputs, inputs])?);
            bias.extend(self.tensor(&format!("{name}.bias"), &[outputs])?);
        }
        let turned = view(&weights, [inputs, bias.len()], [1, inputs])?;
        Ok(Linear { weights: GemmExecutor::<f32>::new().prepack_b(turned), bias, inputs })
    }

    pub fn norm(&self, name: &str, width: usize, epsilon: f32) -> Outcome<Norm> {
        let part = |part| self.tensor(&format!("{name}.{part}"), &[width]);
        Ok(Norm { scale: part("weight")?, bias: part("bias")?, epsilon })
    }
}

pub fn view(data: &[f32], shape: [usize; 2], strides: [usize; 2]) -> Outcome<Matrix<'_>> {
    Matrix::from_slice_with_strides(shape, data, strides).map_err(|error| error.to_string())
}

pub struct Linear {
    weights: PackedBMatrix<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

impl Linear {
    pub fn apply(&self, gemm: &GemmExecutor, rows: &[f32], output: &mut Vec<f32>) -> Outcome<()> {
        output.resize(rows.len() / self.inputs * self.bias.len(), 0.0);
        self.multiply(gemm, rows, output, 0.0)
    }

    pub fn add_to(&self, gemm: &GemmExecutor, rows: &[f32], sum: &mut [f32]) -> Outcome<()> {
        self.multiply(gemm, rows, sum, 1.0)
    }

    fn multiply(&self, gemm: &GemmExecutor, rows: &[f32], output: &mut [f32], beta: f32) -> Outcome<()> {
        let rows =
            GemmInputA::Unpacked(view(rows, [rows.len() / self.inputs, self.inputs], [self.inputs, 1])?);
        let options = GemmOptions { beta, bias: Some(BiasVector::Row(&self.bias)), ..GemmOptions::default() };
        gemm.gemm(output, rows, GemmInputB::Packed(&self.weights), options).map_err(|error| error.to_string())
    }
}

pub struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn apply(&self, rows: &mut [f32]) {
        for row in rows.chunks_exact_mut(self.scale.len()) {
            let mean = Sum::new(row).dispatch() / row.len() as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / row.len() as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                element_bias: Some(&self.bias),
                bias: 0.0,
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}
