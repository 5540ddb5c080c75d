package guest

import (
	"log"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
	"github.com/clawguest/clawguest/wrapper/gauges"
)

// folder is one that the agent or the guest must write.
type folder struct {
	name catalog.Phrase
	path string
	need folderNeed
	// wasWritable says that it could be written at some time in this run.
	wasWritable bool
}

// folderNeed says when it is a failure that a folder cannot be written. A lack of room always is.
type folderNeed int

const (
	// needOnce is for a folder that an agent may do without, as with a read-only root: it must stay writable if it once was.
	needOnce folderNeed = iota
	// needAlways is for a folder that the operator or the kind of agent has named.
	needAlways
	// needNever is for the guest's own folders, which have warnings of their own.
	needNever
)

// folders are measured by one goroutine at a time.
type folders []*folder

// watchedFolders lists the folders of a run, those that matter most first.
func watchedFolders(s settings.Settings, supervised wrapper.Agent, workspace string) folders {
	all := folders{{name: catalog.FolderWorkspace, path: workspace}}
	if owner, ok := supervised.(agent.FolderOwner); ok {
		for _, path := range owner.Folders() {
			all = append(all, &folder{name: catalog.FolderOfAgent, path: path, need: needAlways})
		}
	}
	temporary := &folder{name: catalog.FolderTemporary, path: os.TempDir()}
	if os.Getenv("TMPDIR") != "" {
		temporary.need = needAlways
	}
	all = append(all, &folder{name: catalog.FolderHome, path: os.Getenv("HOME")}, temporary, &folder{name: catalog.FolderState, path: s.StateDir, need: needNever})
	if s.Log != "" {
		all = append(all, &folder{name: catalog.FolderLog, path: filepath.Dir(s.Log), need: needNever})
	}
	return all
}

// measure tries each folder, and measures each file system once.
func (all folders) measure() (disks []gauges.Disk) {
	measured := map[uint64]bool{}
	for _, f := range all {
		var stat unix.Stat_t
		// Whoever needs any other folder makes it again, or reports that it has gone.
		if unix.Stat(f.path, &stat) != nil && (f.name != catalog.FolderTemporary || !f.wasWritable) {
			continue
		}
		writable := unix.Access(f.path, unix.W_OK|unix.X_OK) == nil
		if writable && !measured[stat.Dev] {
			disk, err := probes.MeasureDisk(f.path)
			if err != nil {
				log.Print(err)
				continue
			}
			writable = disk.Write != probes.WriteDenied
			if writable {
				measured[stat.Dev] = true
				disks = append(disks, gauges.Disk{
					Name: string(f.name), FreeBytes: disk.FreeBytes, TotalBytes: disk.TotalBytes,
					FreeInodes: disk.FreeInodes, TotalInodes: disk.TotalInodes, Refused: disk.Write == probes.WriteNoRoom,
				})
			}
		}
		f.wasWritable = f.wasWritable || writable
		if !writable && (f.need == needAlways || f.need == needOnce && f.wasWritable) {
			disks = append(disks, gauges.Disk{Name: string(f.name), Unwritable: true})
		}
	}
	return disks
}
