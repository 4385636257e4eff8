//! Texture and surface objects, which C knows by the handles that kernels use.

use std::collections::BTreeMap;

use gantry_core::texture::{ChannelKind, Resource, Sampler, Texture};
use parking_lot::Mutex;

use super::resources::{Source, View};
use crate::cuda::codes;
use crate::cuda::context::Current;
use crate::edge::{Cause, Failure, In, Out, Result, refuse};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Texture,
    Surface,
}

/// What an object was made from.
#[derive(Clone)]
pub struct Recipe {
    pub source: Source,
    pub sampler: Sampler,
    view: Option<View>,
}

impl Recipe {
    pub fn view(&self) -> Result<View> {
        self.view
            .ok_or_else(|| Failure::new(Cause::INVALID_VALUE, "the texture was made with no view"))
    }
}

/// A context's id, a sort and a handle.
type Key = (u64, Sort, u64);

static OBJECTS: Mutex<BTreeMap<Key, (Texture, Recipe)>> = Mutex::new(BTreeMap::new());

/// With no sampler it makes a surface.
pub fn create(
    out: Out<u64>,
    context: Current,
    source: Source,
    sampler: Option<Sampler>,
    view: Option<In<View>>,
) -> Result<()> {
    let view = view.map(|view| view.0);
    let (sort, object) = match (sampler, &source.resource) {
        (Some(sampler), _) if source.is_mipmapped && !sampler.has_normalized_coordinates => {
            refuse!("a texture over a mipmapped array needs normalised coordinates")
        }
        (Some(sampler), resource) => {
            let view = view.map(View::view).transpose()?;
            (Sort::Texture, Texture::new(&context.core, resource, sampler, view.as_ref())?)
        }
        (None, Resource::Array(array)) if !source.is_mipmapped => {
            (Sort::Surface, Texture::surface(&context.core, array)?)
        }
        (None, _) => refuse!("a surface needs an array, or one level of a mipmapped array"),
    };
    let (handle, recipe) =
        (object.handle(), Recipe { source, sampler: sampler.unwrap_or_default(), view });
    OBJECTS.lock().insert((context.core.id(), sort, handle), (object, recipe));
    out.set(handle)
}

/// As [`create`], for the runtime, which refuses settings that the driver passes over.
pub fn create_strictly(
    out: Out<u64>,
    context: Current,
    source: Source,
    sampler: Sampler,
    view: Option<In<View>>,
) -> Result<()> {
    let format = source.resource.format(view.as_ref().map(|it| it.0.view()).transpose()?.as_ref());
    let is_fraction =
        matches!(format.kind, ChannelKind::SignedFraction | ChannelKind::UnsignedFraction);
    if is_fraction && !matches!(source.resource, Resource::Array(_)) {
        refuse!(
            "the runtime takes the normalised kinds of channel only in arrays\n  \
             help: use integers, with `cudaReadModeNormalizedFloat`"
        );
    }
    if sampler.blends_texels && !format.gives_floats(sampler.reads_fractions) {
        refuse!(
            codes::INVALID_FILTER,
            "linear filtering needs float texels, or small integers that are read as normalised floats"
        );
    }
    if sampler.reads_fractions && (format.kind == ChannelKind::Float || format.bits == 32) {
        refuse!(
            codes::INVALID_NORMALIZATION,
            "only integers of 8 or 16 bits can be read with `cudaReadModeNormalizedFloat`"
        );
    }
    create(out, context, source, Some(sampler), view)
}

fn unknown(handle: u64, sort: Sort) -> Failure {
    let noun = if sort == Sort::Texture { "texture" } else { "surface" };
    Failure::new(
        Cause::INVALID_VALUE,
        format!("{handle:#x} is no live {noun} object of this context"),
    )
}

pub fn find(context: Current, handle: u64, sort: Sort) -> Result<Recipe> {
    let found =
        OBJECTS.lock().get(&(context.core.id(), sort, handle)).map(|(_, recipe)| recipe.clone());
    found.ok_or_else(|| unknown(handle, sort))
}

/// The handle 0 stands for no object. Programs destroy their objects from other devices too.
pub fn destroy(context: Current, handle: u64, sort: Sort) -> Result<()> {
    if handle == 0 {
        return Ok(());
    }
    let mut objects = OBJECTS.lock();
    let own = Some((context.core.id(), sort, handle)).filter(|key| objects.contains_key(key));
    let key = own.or_else(|| objects.keys().copied().find(|key| (key.1, key.2) == (sort, handle)));
    let (object, _) =
        key.and_then(|key| objects.remove(&key)).ok_or_else(|| unknown(handle, sort))?;
    drop(objects);
    Ok(object.destroy()?)
}

pub fn forget_destroyed() {
    OBJECTS.lock().retain(|_, (object, _)| !object.context().is_destroyed());
}
