//! The catalogue's checksums are those of the data that the tests run on.

use sha2::{Digest, Sha256};
use std::io::Read;

#[test]
fn each_checksum_is_that_of_its_file() {
    let sets: Vec<serde_json::Value> = serde_json::from_str(include_str!("../../stdlib/data/sets.json")).unwrap();
    for (set, file) in sets.iter().flat_map(|set| set["files"].as_array().unwrap().iter().map(move |file| (set, file)))
    {
        let path = crate::folder("LGC_DATA").join(set["name"].as_str().unwrap()).join(file["path"].as_str().unwrap());
        let (raw, mut unpacked) = (std::fs::read(&path).unwrap(), Vec::new());
        let bytes = flate2::read::GzDecoder::new(&raw[..]).read_to_end(&mut unpacked).map_or(&raw, |_| &unpacked);
        assert_eq!(
            Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
            file["sha256"],
            "{}",
            path.display()
        );
    }
}
