//! Memory access as values: each load or store names one instruction, at any width. All come from the tables here.

use std::{fmt, str::FromStr};

/// One row of a table of policies.
struct Row {
    name: &'static str,
    ptx: &'static str,
    /// The first architecture that has it: 70 for `sm_70`.
    since: u32,
}

macro_rules! table {
    ($(#[$doc:meta])* $Name:ident { $($(#[$about:meta])* $Variant:ident = $name:literal $ptx:literal $since:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $Name {
            $($(#[$about])* #[doc = concat!("`", $ptx, "`, named `", $name, "`.")] $Variant,)*
        }

        impl $Name {
            const ALL: &[Self] = &[$(Self::$Variant),*];

            fn row(self) -> Row {
                match self {
                    $(Self::$Variant => Row { name: $name, ptx: $ptx, since: $since },)*
                }
            }
        }
    };
}

table! {
    /// How a load passes through L1.
    LoadPath {
        Plain = "plain" "ld.global" 50,
        /// First to be evicted from every cache:
        Streaming = "streaming" "ld.global.cs" 50,
        /// Cached in L2 only:
        L2Only = "l2-only" "ld.global.cg" 50,
        ReadOnly = "read-only" "ld.global.nc" 50,
        EvictNormal = "evict-normal" "ld.global.nc.L1::evict_normal" 70,
        EvictUnchanged = "evict-unchanged" "ld.global.nc.L1::evict_unchanged" 70,
        EvictFirst = "evict-first" "ld.global.nc.L1::evict_first" 70,
        EvictLast = "evict-last" "ld.global.nc.L1::evict_last" 70,
        NoAllocate = "no-allocate" "ld.global.nc.L1::no_allocate" 70,
    }
}

table! {
    /// How a store passes through L1.
    StorePath {
        Plain = "plain" "st.global" 50,
        /// First to be evicted from every cache:
        Streaming = "streaming" "st.global.cs" 50,
        EvictNormal = "evict-normal" "st.global.L1::evict_normal" 70,
        EvictUnchanged = "evict-unchanged" "st.global.L1::evict_unchanged" 70,
        EvictFirst = "evict-first" "st.global.L1::evict_first" 70,
        EvictLast = "evict-last" "st.global.L1::evict_last" 70,
        NoAllocate = "no-allocate" "st.global.L1::no_allocate" 70,
    }
}

table! {
    /// The eviction priority that an access asks L2 for, through `L2::cache_hint`.
    L2Hint {
        EvictNormal = "l2-evict-normal" "L2::evict_normal" 80,
        EvictUnchanged = "l2-evict-unchanged" "L2::evict_unchanged" 80,
        EvictFirst = "l2-evict-first" "L2::evict_first" 80,
        EvictLast = "l2-evict-last" "L2::evict_last" 80,
    }
}

/// What one access moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    /// CUDA's name for it.
    pub name: &'static str,
    /// Its size. It moves as whole words, whatever is in them.
    pub bytes: usize,
}

impl Element {
    /// From 8 to 128 bits.
    pub const ALL: [Self; 9] = {
        const fn of(name: &'static str, bytes: usize) -> Element {
            Element { name, bytes }
        }
        [
            of("char", 1),
            of("short", 2),
            of("char4", 4),
            of("short2", 4),
            of("float", 4),
            of("short4", 8),
            of("float2", 8),
            of("float4", 16),
            of("double2", 16),
        ]
    };
}

/// How the source spells an access of some bytes.
pub(super) struct Width {
    /// The type in memory.
    pub stored: &'static str,
    /// The type in registers.
    pub held: &'static str,
    /// What to append to a value to name each of its registers.
    pub members: &'static [&'static str],
    ptx: &'static str,
}

impl Width {
    pub fn of(bytes: usize) -> Self {
        let (stored, held, members, ptx) = match bytes {
            1 => ("u8", "u32", &[""][..], ".u8"),
            2 => ("u16", "u32", &[""][..], ".u16"),
            4 => ("u32", "u32", &[""][..], ".b32"),
            8 => ("uint2", "uint2", &[".x", ".y"][..], ".v2.b32"),
            _ => ("uint4", "uint4", &[".x", ".y", ".z", ".w"][..], ".v4.b32"),
        };
        Self { stored, held, members, ptx }
    }

    /// The registers of `v` as a PTX operand, numbered from `first`, and their constraints.
    fn operands(&self, first: usize, constraint: &str) -> (String, String) {
        let numbers: Vec<_> = (first..first + self.members.len()).map(|number| format!("%{number}")).collect();
        let bindings: Vec<_> = self.members.iter().map(|member| format!("\"{constraint}\"(v{member})")).collect();
        (format!("{{{}}}", numbers.join(", ")), bindings.join(", "))
    }
}

/// The instruction that loads a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Load {
    /// `ld.global`.
    Global(LoadPath, Option<L2Hint>),
    /// `tex.1d` on a texture object of integer texels, so a double comes as two integers. What a record has beyond
    /// its full vectors, such as a norm, takes the read-only path.
    Texture,
}

/// The instruction that stores a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store(pub StorePath, pub Option<L2Hint>);

/// A path and a hint, taken together.
struct Instruction(Row, Option<Row>);

impl Instruction {
    fn name(&self) -> String {
        self.1.as_ref().map_or(self.0.name.into(), |hint| format!("{}+{}", self.0.name, hint.name))
    }

    fn ptx(&self) -> String {
        format!("{}{}", self.0.ptx, if self.1.is_some() { ".L2::cache_hint" } else { "" })
    }

    fn since(&self) -> u32 {
        self.0.since.max(self.1.as_ref().map_or(0, |hint| hint.since))
    }

    /// The text for the hint as the operand `number`, and its binding.
    fn hint(&self, number: usize) -> (String, String) {
        let operand = |hint: &Row| (format!(", %{number}"), format!(", \"l\"(L2_POLICY(\"{}\"))", hint.ptx));
        self.1.as_ref().map(operand).unwrap_or_default()
    }
}

fn with_hints<Path: Copy>(paths: &'static [Path]) -> impl Iterator<Item = (Path, Option<L2Hint>)> {
    let hints = [None].into_iter().chain(L2Hint::ALL.iter().copied().map(Some));
    hints.flat_map(|hint| paths.iter().map(move |&path| (path, hint)))
}

// Accesses are volatile so that they stay after `await_earlier_kernels`, and loads of an output before its stores.

impl Load {
    /// `ld.global`.
    pub const PLAIN: Self = Self::Global(LoadPath::Plain, None);
    /// `ld.global.cs`.
    pub const STREAMING: Self = Self::Global(LoadPath::Streaming, None);
    /// `ld.global.nc`.
    pub const READ_ONLY: Self = Self::Global(LoadPath::ReadOnly, None);

    /// Every load.
    pub fn all() -> Vec<Self> {
        with_hints(LoadPath::ALL).map(|(path, hint)| Self::Global(path, hint)).chain([Self::Texture]).collect()
    }

    /// Whether it may be used on a field that an earlier kernel is still writing when this one is launched. The
    /// read-only and texture paths are promised to be right only for fields that nothing writes meanwhile.
    pub fn is_coherent(self) -> bool {
        matches!(self, Self::Global(LoadPath::Plain | LoadPath::Streaming | LoadPath::L2Only, _))
    }

    fn parts(self) -> Instruction {
        match self {
            Self::Global(path, hint) => Instruction(path.row(), hint.map(L2Hint::row)),
            Self::Texture => Instruction(Row { name: "texture", ptx: "tex.1d", since: 50 }, None),
        }
    }

    /// A CUDA function that loads `bytes` bytes in this way.
    pub(super) fn define(self, name: &str, bytes: usize) -> String {
        let (width, fetch) = (Width::of(bytes), self == Self::Texture);
        let instruction = if fetch { Self::READ_ONLY } else { self }.parts();
        let (Width { stored, held, ptx, .. }, address) = (&width, width.members.len());
        let ((value, outputs), (hint, policy)) = (width.operands(0, "=r"), instruction.hint(address + 1));
        let fetch =
            if fetch { format!("  if (at.is_texel) return fetch<{held}>(at.texture, at.index);\n") } else { "".into() };
        format!(
            "DEVICE {held} {name}(Address<{stored}> at) {{\n{fetch}  {held} v;\n  \
             asm volatile(\"{}{ptx} {value}, [%{address}]{hint};\" : {outputs} : \"l\"(at.pointer){policy});\n  \
             return v;\n}}\n",
            instruction.ptx()
        )
    }
}

impl Store {
    /// `st.global`.
    pub const PLAIN: Self = Self(StorePath::Plain, None);
    /// `st.global.cs`.
    pub const STREAMING: Self = Self(StorePath::Streaming, None);

    /// Every store.
    pub fn all() -> Vec<Self> {
        with_hints(StorePath::ALL).map(|(path, hint)| Self(path, hint)).collect()
    }

    fn parts(self) -> Instruction {
        Instruction(self.0.row(), self.1.map(L2Hint::row))
    }

    /// A CUDA function that stores `bytes` bytes in this way.
    pub(super) fn define(self, name: &str, bytes: usize) -> String {
        let (width, instruction) = (Width::of(bytes), self.parts());
        let Width { stored, held, ptx, members } = &width;
        let ((value, inputs), (hint, policy)) = (width.operands(1, "r"), instruction.hint(members.len() + 1));
        format!(
            "DEVICE void {name}(Address<{stored}> at, {held} v) {{\n  \
             asm volatile(\"{}{ptx} [%0], {value}{hint};\" :: \"l\"(at.pointer), {inputs}{policy});\n}}\n",
            instruction.ptx()
        )
    }
}

/// A policy that does not exist, or that a card does not have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum PolicyError {
    #[error("`{name}` is no such policy; the choices are {paths}, and each path may be followed by +{hints}")]
    Unknown { name: String, paths: String, hints: String },
    #[error("the policy `{name}` needs sm_{since}, and this card is sm_{architecture}")]
    TooNew { name: String, since: u32, architecture: u32 },
}

macro_rules! named {
    ($($Policy:ident),*) => {$(
        impl $Policy {
            /// The PTX instruction, without its width.
            pub fn instruction(self) -> String {
                self.parts().ptx()
            }

            /// Fails unless cards of `sm_<architecture>` have this.
            pub fn require(self, architecture: u32) -> Result<(), PolicyError> {
                let (name, since) = (self.to_string(), self.parts().since());
                if since <= architecture { Ok(()) } else { Err(PolicyError::TooNew { name, since, architecture }) }
            }
        }

        impl fmt::Display for $Policy {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(&self.parts().name())
            }
        }

        impl FromStr for $Policy {
            type Err = PolicyError;

            fn from_str(name: &str) -> Result<Self, PolicyError> {
                Self::all().into_iter().find(|policy| policy.to_string() == name).ok_or_else(|| {
                    let paths = Self::all().into_iter().map(|policy| policy.to_string());
                    let paths: Vec<_> = paths.filter(|name| !name.contains('+')).collect();
                    let hints: Vec<_> = L2Hint::ALL.iter().map(|hint| hint.row().name).collect();
                    PolicyError::Unknown { name: name.into(), paths: paths.join(", "), hints: hints.join(" or +") }
                })
            }
        }
    )*};
}
named!(Load, Store);

/// The policies that a user asks for. Each `None` is left to the schedule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Policies {
    /// For links.
    pub links: Option<Load>,
    /// For input spinors.
    pub spinors: Option<Load>,
    /// For results.
    pub output: Option<Store>,
}

impl Policies {
    /// Fails unless cards of `sm_<architecture>` have them all.
    pub fn require(self, architecture: u32) -> Result<(), PolicyError> {
        [self.links, self.spinors].into_iter().flatten().try_for_each(|load| load.require(architecture))?;
        self.output.map_or(Ok(()), |store| store.require(architecture))
    }
}
