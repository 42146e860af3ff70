//! JAX's calls of LAPACK, and of the GPU libraries that take their routines' names from it.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Routine {
    Cholesky,
    Lu,
    Qr,
    /// Forms Q from the reflectors of a QR factorisation.
    FormQ,
    /// Multiplies by that Q.
    ApplyQ,
    TriangularSolve,
    TridiagonalSolve,
    /// A matrix times its own transpose.
    SymmetricProduct,
    Hessenberg,
    Tridiagonalize,
    SymmetricEigen,
    /// Of a general matrix, or its Schur form.
    Eigen,
    Svd,
}

impl Routine {
    /// Whether it runs until it converges, so that its work depends on its data.
    pub fn is_iterative(self) -> bool {
        matches!(self, Self::SymmetricEigen | Self::Eigen | Self::Svd)
    }
}

/// That of a target such as `lapack_sgetrf_ffi` or `cusolver_getrf_ffi`.
pub fn routine(target: &[u8]) -> Option<Routine> {
    let mut words = target.split(|&byte| byte == b'_');
    let name = match (words.next()?, words.next()?) {
        // The first letter is the element type.
        (b"lapack" | b"blas", [b's' | b'd' | b'c' | b'z', name @ ..]) => name,
        (b"cusolver" | b"hipsolver" | b"cublas" | b"hipblas" | b"cusparse" | b"hipsparse", name) => name,
        (b"cuhybrid" | b"hiphybrid", name) => name,
        _ => return None,
    };
    Some(match name {
        b"potrf" => Routine::Cholesky,
        b"getrf" => Routine::Lu,
        b"geqrf" | b"geqp3" => Routine::Qr,
        b"orgqr" | b"ungqr" => Routine::FormQ,
        b"ormqr" | b"unmqr" => Routine::ApplyQ,
        b"trsm" => Routine::TriangularSolve,
        b"gtsv" | b"gtsv2" => Routine::TridiagonalSolve,
        b"syrk" => Routine::SymmetricProduct,
        b"gehrd" => Routine::Hessenberg,
        b"sytrd" | b"hetrd" => Routine::Tridiagonalize,
        b"syevd" | b"heevd" | b"syevj" => Routine::SymmetricEigen,
        b"geev" | b"gees" | b"eig" => Routine::Eigen,
        b"gesdd" | b"gesvd" | b"gesvdj" | b"gesvdp" => Routine::Svd,
        _ => return None,
    })
}
