//go:build linux

package disk

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// clusterSystems are those whose inode numbers are the same on all hosts, and that let hosts write different parts of one file.
var clusterSystems = map[uint32]string{
	unix.NFS_SUPER_MAGIC: "NFS", unix.CEPH_SUPER_MAGIC: "CephFS", 0x0bd00bd0: "Lustre", 0x47504653: "GPFS", 0x19830326: "BeeGFS", 0xaad7aaea: "PanFS",
}

func clusterSystem(file *os.File) string {
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil {
		return ""
	}
	return clusterSystems[uint32(system.Type)]
}

// Identify returns the identity of an open regular file.
func Identify(file *os.File) Identity {
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil {
		return Identity{}
	}
	system := clusterSystem(file)
	if system == "" {
		boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
		if err != nil {
			return Identity{}
		}
		system = fmt.Sprint(strings.TrimSpace(string(boot)), " ", stat.Dev)
	}
	return Identity{Place{system, stat.Ino}, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

// ShareWrites prepares for other hosts' writing beside this process's bytes. An NFS client may write back a whole page
// of its cache, and so undo what another has written in that page; without the cache it sends just the bytes given.
func ShareWrites(file *os.File) error {
	if clusterSystem(file) != "NFS" {
		return nil
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT)
	return err
}

func allocate(file *os.File, size int64) error {
	for {
		switch err := unix.Fallocate(int(file.Fd()), 0, 0, size); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT), errors.Is(err, unix.EFBIG):
			return err
		default: // done, or the file system can't
			return nil
		}
	}
}
