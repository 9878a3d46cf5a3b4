//! Where a result goes. A file appears under its name only when it is complete.

use rustix::fs::{AtFlags, CWD, linkat};
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Seek};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{self, Path, PathBuf};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

pub struct Destination {
    /// What to write to.
    pub file: File,
    /// The name that `file` is to take, with what has that name now.
    target: Option<(PathBuf, Option<Metadata>)>,
}

impl Destination {
    pub fn standard_output() -> io::Result<Destination> {
        Ok(Destination { file: io::stdout().as_fd().try_clone_to_owned()?.into(), target: None })
    }

    /// A pipe, a device or an open descriptor is written as it is. For anything else the result
    /// goes to a file without a name, so that not even a killed process leaves a part of it.
    pub fn open(path: &Path) -> io::Result<Destination> {
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        // Opening also asks whether it may be written, which replacing it would not.
        let opened = existing.as_ref().map(|_| OpenOptions::new().append(true).open(path));
        let target = follow_links(path)?;
        let is_in_place =
            is_descriptor(&target) || existing.as_ref().is_some_and(|it| !it.is_file());
        match opened.transpose()? {
            Some(file) if is_in_place => Ok(Destination { file, target: None }),
            _ if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                Err(ErrorKind::IsADirectory.into())
            }
            _ => {
                let file = tempfile::tempfile_in(folder_of(&target))?;
                Ok(Destination { file, target: Some((target, existing)) })
            }
        }
    }

    /// Whether it would replace `input`, or a file within that.
    pub fn replaces(&self, input: &Path) -> bool {
        let Some((target, Some(_))) = &self.target else { return false };
        fs::canonicalize(input).is_ok_and(|input| target.starts_with(input))
    }

    /// Gives the file its name, and the owner and permissions of the one that it replaces.
    pub fn commit(mut self) -> io::Result<()> {
        let Some((target, replaced)) = self.target else { return Ok(()) };
        let finish = |file: &File| {
            if let Some(old) = &replaced {
                // Only root may give a file away, and others keep what they can.
                let _ = fchown(file, Some(old.uid()), Some(old.gid()))
                    .or_else(|_| fchown(file, None, Some(old.gid())));
                file.set_permissions(old.permissions())?;
            }
            file.sync_all()
        };
        finish(&self.file)?;
        let (mut names, folder) = (tempfile::Builder::new(), folder_of(&target));
        let unnamed = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let link = |name: &Path| Ok(linkat(CWD, &unnamed, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        let named = match names.make_in(folder, link) {
            Ok(linked) => linked.into_temp_path(),
            // Not every system can name an open file.
            Err(_) => {
                let mode = replaced.as_ref().map_or(0o666, MetadataExt::mode);
                let mut copy =
                    names.permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
                self.file.rewind()?;
                io::copy(&mut self.file, &mut copy)?;
                finish(copy.as_file())?;
                copy.into_temp_path()
            }
        };
        named.persist(&target).map_err(|failure| failure.error)
    }
}

/// The file that writing to `path` would change or create.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let name = path.file_name().ok_or(ErrorKind::IsADirectory)?;
        path = fs::canonicalize(folder_of(&path))?.join(name);
        if is_descriptor(&path) || !path.is_symlink() {
            return Ok(path);
        }
        path = folder_of(&path).join(fs::read_link(&path)?);
    }
    Err(io::Error::other("links form a loop"))
}

/// Such as `/dev/stdout` leads to. It may stand for a file that a shell has opened.
fn is_descriptor(path: &Path) -> bool {
    path.starts_with("/proc") || path.starts_with("/dev/fd")
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
