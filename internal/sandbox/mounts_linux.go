package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// enterView makes a file system at root that has the view and nothing else, and
// makes it this process's own.
func enterView(v view, root, temp string) error {
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), mountNew(root, "tmpfs", 0, "mode=755,size=512m")); err != nil {
		return err
	}
	temp, _ = follow(temp)
	err := errors.Join(
		unix.Mount("", root, "", unix.MS_UNBINDABLE, ""), // it may lie in a folder of the view
		bind(temp, root+"/tmp", writable),
		// Read-only, since root needs no capability to change the kernel's settings there.
		mountNew(root+"/proc", "proc", unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		mountNew(root+"/dev/pts", "devpts", 0, "ptmxmode=666"), os.Mkdir(root+"/dev/shm", 0o700))
	for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		err = errors.Join(err, bind("/dev/"+device, root+"/dev/"+device, readable))
	}
	for name, target := range map[string]string{"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		err = errors.Join(err, os.Symlink(target, root+"/dev/"+name))
	}
	for _, path := range v.sorted() {
		switch a := v.Paths[path]; {
		case err != nil:
		case slices.Contains(v.Layered, path) && layer(path, root+path, filepath.Dir(root)) == nil:
		case a != hidden:
			err = bind(cmp.Or(v.Copies[path], path), root+path, a)
		case isDir(path):
			err = mountNew(root+path, "tmpfs", 0, "mode=700")
		default:
			err = bind("/dev/null", root+path, readable)
		}
	}
	for link, target := range v.Links {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(root+link), 0o755), os.Symlink(target, root+link))
	}
	if err != nil {
		return err
	}
	return errors.Join(unix.Chdir(root), unix.PivotRoot(".", "."), unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}

func mountNew(at, kind string, flags uintptr, options string) error {
	if err := errors.Join(os.MkdirAll(at, 0o755), unix.Mount(kind, at, kind, unix.MS_NOSUID|flags, options)); err != nil {
		return fmt.Errorf("mount %s: %w", kind, err)
	}
	return nil
}

// layer shows a folder under a layer in memory, since tools write their temporary files among a project's packages.
func layer(path, at, private string) error {
	lower, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	defer unix.Close(lower)
	dir, err := os.MkdirTemp(private, "layer-")
	if err != nil {
		return err
	}
	// Options have no escapes to rely on, so they hold no path of the user's.
	if err := errors.Join(mountNew(dir, "tmpfs", 0, "size=128m"), unix.Chdir(dir), os.Mkdir("upper", 0o755), os.Mkdir("work", 0o700)); err != nil {
		return err
	}
	return mountNew(at, "overlay", 0, fmt.Sprintf("lowerdir=/proc/self/fd/%d,upperdir=upper,workdir=work,userxattr", lower))
}

// bind shows path at another place. It fails if path has come to have a link in it.
func bind(path, at string, a access) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	defer unix.Close(fd)
	if _, missing := os.Lstat(at); missing != nil && isDir(path) {
		err = os.MkdirAll(at, 0o755)
	} else if missing != nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(at), 0o755), os.WriteFile(at, nil, 0o600))
	}
	err = errors.Join(err, unix.Mount(fmt.Sprint("/proc/self/fd/", fd), at, "", unix.MS_BIND|unix.MS_REC, ""))
	if err == nil && a == readable {
		err = unix.MountSetattr(unix.AT_FDCWD, at, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", path, err)
	}
	return nil
}
