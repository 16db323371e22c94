//! Names what a format cannot hold of a cloud, apart from what its own writer finds.

use tiepoint_cloud::{Cloud, Pose, ValueType};

use super::las;
use super::names::{listed, standard};
use super::parts::Parts;
use super::summary::Summary;
use crate::CloudFormat;

impl Parts<'_, '_> {
    /// Adds the loss that `sentence` makes of the names of the attributes that `is_lost` holds for, if there are any.
    pub fn lose_attributes(
        &mut self,
        is_lost: impl Fn(&Summary) -> bool,
        sentence: impl Fn(String) -> String,
    ) {
        let lost = self.contents.attributes.iter().filter(|own| is_lost(own));
        let names: Vec<_> = lost.map(|own| &*own.attribute.name).collect();
        if !names.is_empty() {
            self.lose(sentence(listed(names)));
        }
    }

    /// Notes what is lost of the attributes of all parts.
    pub fn note_attribute_losses(&mut self) {
        let (is_las, is_e57) = (self.format.is_las(), self.format == CloudFormat::E57);
        let is_integer = |own: &Summary| own.plain_type().integer_range().is_some();
        if self.contents.coordinate_system.is_some() && !is_las && !is_e57 {
            self.lose("cannot hold the coordinate system; .laz and .e57 can");
        }
        if self.format == CloudFormat::Pts {
            return;
        }
        if !matches!(self.format, CloudFormat::Xyz | CloudFormat::Csv) {
            let is_text = |own: &Summary| own.attribute.value_type() == ValueType::Text;
            self.lose_attributes(is_text, |names| format!("cannot hold the text of {names}; .csv can"));
        }
        if !is_las {
            let is_described =
                |own: &Summary| !["", &own.attribute.name].contains(&&*own.attribute.description);
            self.lose_attributes(is_described, |names| {
                format!("cannot hold the descriptions of {names}; .laz can")
            });
            let keeps_marks = |own: &Summary| own.range.gaps && is_integer(own);
            self.lose_attributes(keeps_marks, |names| {
                format!("cannot mark the no-data values of {names}; .laz can")
            });
        }
        if !is_e57 {
            let gets_zeros =
                |own: &Summary| own.partial && is_integer(own) && standard(&own.attribute.name).is_none();
            self.lose_attributes(gets_zeros, |names| {
                format!("gets 0 for {names} in the scans that have none")
            });
            self.lose_attributes(Summary::is_rounded, |names| {
                format!(
                    "rounds the largest integers of {names}, as the scans differ in its type; .e57 is exact"
                )
            });
        }
    }

    /// Notes what is lost of one part's metadata.
    pub fn note_metadata_losses(&mut self, cloud: &Cloud) {
        let metadata = &cloud.metadata;
        if !self.format.is_las() {
            las::unheld(cloud)
                .into_iter()
                .for_each(|what| self.lose(format!("cannot hold {what}; .laz can")));
        }
        if self.format == CloudFormat::E57 {
            return;
        }
        let holds_pose = self.format == CloudFormat::Pcd && self.contents.parts == 1;
        let e57 = metadata.e57.as_deref();
        let things = [
            (metadata.name.is_some(), "name"),
            (metadata.guid.is_some(), "GUID"),
            (metadata.pose.is_some_and(|pose| pose != Pose::IDENTITY) && !holds_pose, "pose"),
            (e57.is_some_and(|e57| !e57.images.is_empty()), "images"),
            (e57.is_some_and(|e57| e57.scan.iter().any(super::e57::is_descriptive)), "other metadata"),
        ];
        let lost: Vec<_> = things.into_iter().filter_map(|(is_lost, what)| is_lost.then_some(what)).collect();
        if !lost.is_empty() {
            self.lose(format!("cannot hold a scan's {}; .e57 can", lost.join(", ")));
        }
    }
}

impl CloudFormat {
    pub(super) fn is_las(self) -> bool {
        matches!(self, Self::Las | Self::Laz)
    }
}
