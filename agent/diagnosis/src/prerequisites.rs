//! The faults that another fault can follow from.

use crate::Code;

const _: () = assert!(Code::ALL.len() <= u128::BITS as usize);

/// Two sets of codes, one bit for each.
#[derive(Clone, Copy, Debug)]
pub struct Prerequisites {
    actual: u128,
    possible: u128,
}

pub fn after(codes: &[Code]) -> Prerequisites {
    Prerequisites {
        actual: 0,
        possible: 0,
    }
    .and(codes)
}

fn bit(code: Code) -> u128 {
    1 << code as u32
}

impl Prerequisites {
    pub(crate) fn and(self, codes: &[Code]) -> Prerequisites {
        self.when(true, codes)
    }

    pub(crate) fn when(mut self, applies: bool, codes: &[Code]) -> Prerequisites {
        for &code in codes {
            self.possible |= bit(code);
            self.actual |= if applies { bit(code) } else { 0 };
        }
        self
    }

    /// Whether `code` is one, on this fault's evidence.
    pub fn include(self, code: Code) -> bool {
        self.actual & bit(code) != 0
    }

    /// Whether `code` would be one on any evidence. The test for cycles reads this.
    pub fn could_include(self, code: Code) -> bool {
        self.possible & bit(code) != 0
    }
}
