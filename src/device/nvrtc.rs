//! Finding NVIDIA's run-time compiler, and making machine code with it.

use super::{Cache, discovery};
use crate::{Error, Result};
use kernels::cuda::COMPILER_OPTIONS;
use libloading::Library;
use std::{
    env,
    ffi::{CStr, CString, c_char, c_int, c_void},
    path::{Path, PathBuf},
    ptr::{null, null_mut},
};

/// Names the one NVRTC library file to use.
const OVERRIDE: &str = "QUARKSTREAM_NVRTC";

type Program = *mut c_void;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Texts = *const *const c_char;

/// NVRTC 12 or 13. It needs no GPU and no driver.
pub struct Nvrtc {
    version: (u32, u32),
    architectures: Vec<c_int>,
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
    _library: Library,
}

/// Machine code for one architecture.
pub struct Cubin {
    /// An ELF image.
    pub bytes: Vec<u8>,
    /// The assembler's report of registers and spills.
    pub log: String,
}

impl Nvrtc {
    /// The newest NVRTC whose code a driver for CUDA `driver_major` loads, and that knows `sm_<architecture>`.
    ///
    /// It is the file that `QUARKSTREAM_NVRTC` names, if that is set. Otherwise it is looked for on the library path,
    /// in a CUDA toolkit, and among NVIDIA's wheels in the active Python environment.
    pub fn find(driver_major: u32, architecture: u32) -> Result<Self> {
        let chosen = env::var_os(OVERRIDE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let majors = (12..=driver_major.min(13)).rev();
        let mut cause = "NVRTC, NVIDIA's run-time compiler, was not found".to_string();
        for path in chosen.clone().map_or_else(|| majors.flat_map(candidates).collect(), |path| vec![path]) {
            match Self::open(&path) {
                Ok(nvrtc) if !(12..=driver_major).contains(&nvrtc.version.0) => {
                    cause = format!("NVRTC {} does not suit a driver for CUDA {driver_major}", nvrtc.version.0);
                }
                Ok(nvrtc) if !nvrtc.architectures.contains(&(architecture as c_int)) => {
                    cause =
                        format!("NVRTC {}.{} cannot compile for sm_{architecture}", nvrtc.version.0, nvrtc.version.1);
                }
                Ok(nvrtc) => return Ok(nvrtc),
                Err(_) if chosen.is_some() => {
                    cause = format!("{OVERRIDE} names {}, which is not NVRTC", path.display())
                }
                Err(_) => {}
            }
        }
        // NVRTC 13 starts at sm_75.
        let (wheel, major) = if driver_major >= 13 && architecture >= 75 { ("", 13) } else { ("-cu12", 12) };
        let remedy = format!(
            "Run `pip install nvidia-cuda-nvrtc{wheel}` in an active virtual environment, \
             set {OVERRIDE} to the path of libnvrtc.so.{major}"
        );
        Err(Error::GpuUnusable { cause, remedy })
    }

    fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: opening NVRTC runs only its own initialisers. Each type is that of the function in `nvrtc.h`, each
        // call gets room for what it writes, and the pointers are kept no longer than the library.
        unsafe {
            // Opened by path, NVRTC 13.0 does not look beside itself for this. It comes first and is never closed, since
            // another thread may find NVRTC by its name alone as soon as it is open.
            std::mem::forget(Library::new(path.with_file_name("libnvrtc-builtins.so.13.0")).ok());
            let library = Library::new(path)?;
            let (mut major, mut minor, mut count) = (0, 0, 0);
            library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?(
                &mut major, &mut minor,
            );
            type Fill = unsafe extern "C" fn(*mut c_int) -> c_int;
            library.get::<Fill>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.get::<Fill>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            Ok(Self {
                version: (major as u32, minor as u32),
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                _library: library,
            })
        }
    }

    /// The major and minor version.
    pub fn version(&self) -> (u32, u32) {
        self.version
    }

    /// The machine code that [`Self::compile`] gives, from the cache if it is there.
    pub fn compile_cached(&self, source: &str, architecture: u32, cache: &Cache) -> Result<Vec<u8>> {
        let key = format!("NVRTC {:?} sm_{architecture} {COMPILER_OPTIONS:?}\n{source}", self.version);
        if let Some(bytes) = cache.get(&key) {
            return Ok(bytes);
        }
        let bytes = self.compile(source, architecture)?.bytes;
        // A cache that cannot be written only costs time.
        let _ = cache.put(&key, &bytes);
        Ok(bytes)
    }

    /// Compiles a kernel's source for `sm_<architecture>`. Machine code, unlike PTX, loads on any driver of the same
    /// major version.
    pub fn compile(&self, source: &str, architecture: u32) -> Result<Cubin> {
        let text = |text: &str| CString::new(text).map_err(|error| Error::Compile(error.to_string()));
        let target = format!("--gpu-architecture=sm_{architecture}");
        let options = [&target, "--ptxas-options=-v"].into_iter().chain(COMPILER_OPTIONS);
        let (source, options) = (text(source)?, options.map(text).collect::<Result<Vec<_>>>()?);
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();

        // SAFETY: the strings end in NUL and outlive the calls, each buffer has the size that NVRTC asked for, and the
        // program is not used after it is destroyed.
        let (status, log, bytes) = unsafe {
            let mut program = null_mut();
            if (self.create)(&mut program, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null()) != 0 {
                return Err(Error::Compile("it could not create a program".into()));
            }
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let [log, bytes] = [self.log, self.cubin].map(|(get_size, get_bytes)| {
                let mut size = 0;
                get_size(program, &mut size);
                let mut bytes = vec![0; size];
                if size > 0 {
                    get_bytes(program, bytes.as_mut_ptr());
                }
                bytes
            });
            (self.destroy)(&mut program);
            (status, log, bytes)
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned();
        if status == 0 { Ok(Cubin { bytes, log }) } else { Err(Error::Compile(log)) }
    }
}

fn candidates(major: u32) -> Vec<PathBuf> {
    discovery::library_paths(&format!("libnvrtc.so.{major}"), if major == 12 { "cuda_nvrtc" } else { "cu13" })
}
