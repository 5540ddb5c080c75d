package guest

import (
	"log"
	"syscall"

	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/wrapper"
)

// measureDisks measures the file systems that hold those folders, each once.
func measureDisks(dirs ...string) (disks []wrapper.Disk) {
	seen := map[uint64]bool{}
	for _, dir := range dirs {
		var stat syscall.Stat_t
		if syscall.Stat(dir, &stat) != nil || seen[stat.Dev] {
			continue
		}
		seen[stat.Dev] = true
		disk, err := probes.MeasureDisk(dir)
		if err != nil {
			log.Printf("cannot measure the disk of %s: %v", dir, err)
		}
		if err != nil || disk.TotalBytes == 0 || disk.Write == probes.WriteDenied {
			continue
		}
		if disk.TotalInodes == 0 {
			disk.FreeInodes = -1
		}
		disks = append(disks, wrapper.Disk{FreeBytes: disk.FreeBytes, FreeInodes: disk.FreeInodes, Refused: disk.Write == probes.WriteNoRoom})
	}
	return disks
}
