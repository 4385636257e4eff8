//! The CPU back end. Internal to gantry: no stability is promised.
