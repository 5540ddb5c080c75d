package journal

import (
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/statefile"
)

// reserve is the disk space held ready past the end of the reports, so that a disk
// that fills up still takes the reports that say so.
const reserve = 128 << 10

// store makes a folder's files match the contents in memory. It writes what has changed since it
// last did, and any file that someone else has touched. Its user holds the run lock.
type store struct {
	folder folder
	// sync is [os.File.Sync], unless a test replaces it.
	sync func(*os.File) error

	// saved is what the files held when they had these stamps.
	saved  contents
	stamps stamps
	torn   bool
	// reserved is the offset up to which the reports' file has disk space.
	reserved int64
}

// startFrom tells the store what the folder was found to hold.
func (s *store) startFrom(l loaded) { s.saved, s.stamps, s.torn = l.contents, l.stamps, l.torn }

// untouched reports whether a file exists, and is as the store last saw it.
func (s *store) untouched(name string) bool {
	now := s.folder.stamp(name)
	return now != stamp{} && now == s.stamps[name]
}

func (s *store) restamp(name string) { s.stamps[name] = s.folder.stamp(name) }

// save writes all of c. The error is that of the identity or the reports, since the journal can do without the rest.
func (s *store) save(c contents) error {
	if err := s.saveIdentity(c); err != nil {
		return err
	}
	err := s.saveReports(c)
	s.saveDelivery(c)
	if !saveSmall(s, heartbeatName, c.heartbeat, &s.saved.heartbeat) {
		// An old one would show a turn that has long ended.
		saveSmall(s, heartbeatName, nil, &s.saved.heartbeat)
	}
	return err
}

// saveDelivery writes what is known of the hubs.
func (s *store) saveDelivery(c contents) {
	if c.sent != s.saved.sent || !s.untouched(markName) {
		// A mark that is too low only costs a new incarnation.
		if s.folder.writeMark(c.sent) == nil {
			s.saved.sent = c.sent
			s.restamp(markName)
		}
	}
	saveSmall(s, ackedName, c.cursors, &s.saved.cursors)
	saveSmall(s, sealedName, c.sealed, &s.saved.sealed)
}

// saveSmall writes a JSON file, or deletes it if value is nil. It reports whether the file is up to date.
func saveSmall[T any](s *store, name string, value *T, saved **T) bool {
	if value == *saved && s.folder.stamp(name) == s.stamps[name] {
		return true
	}
	if value == nil {
		_ = os.Remove(s.folder.path(name)) // it may not exist
	} else if statefile.Save(s.folder.path(name), value) != nil {
		return false
	}
	*saved = value
	s.restamp(name)
	return true
}

// saveIdentity comes first, so that a disk with no room for a new identity keeps the old journal.
func (s *store) saveIdentity(c contents) error {
	next := c.identity
	next.MarkFile = fileID(s.folder.path(markName))
	if next == s.saved.identity && s.untouched(identityName) {
		return nil
	}
	if next.MarkFile == "" {
		if err := s.folder.writeMark(c.sent); err != nil {
			return err
		}
		next.MarkFile = fileID(s.folder.path(markName))
	}
	old, _ := statefile.Load[identity](s.folder.path(identityName), formatVersion) // a damaged one counts as another's
	if err := statefile.SaveSynced(s.folder.path(identityName), next); err != nil {
		return err
	}
	if old.Incarnation != next.Incarnation {
		_ = os.Rename(s.folder.path(FileName), s.folder.path(previousName)) // it may not exist
	}
	if s.saved.identity.Incarnation != next.Incarnation {
		s.stamps[FileName], s.stamps[markName] = stamp{}, stamp{}
	}
	s.saved.identity = next
	s.restamp(identityName)
	return nil
}

func (s *store) saveReports(c contents) error {
	if !s.untouched(FileName) {
		return s.rewrite(c)
	}
	// A disk with no room for a compacted copy may have some for the new lines.
	if c.compactions != s.saved.compactions && s.rewrite(c) == nil {
		return nil
	}
	if err := s.append(c.entriesAfter(s.saved.last())); err != nil {
		return err
	}
	s.saved.entries = c.entries
	return nil
}

func (s *store) rewrite(c contents) error {
	// These are what writers left that were killed while rewriting.
	strays, _ := fs.Glob(os.DirFS(string(s.folder)), "."+FileName+".*.tmp")
	for _, stray := range strays {
		_ = os.Remove(s.folder.path(stray))
	}
	path := s.folder.path(FileName)
	if err := atomicfile.WriteSynced(path, joinLines(nil, c.entries), 0o600); err != nil {
		return err
	}
	atomicfile.GiveToFolderOwner(path)
	s.saved.entries, s.saved.compactions, s.torn, s.reserved = c.entries, c.compactions, false, 0
	s.restamp(FileName)
	return s.append(nil)
}

func joinLines(data []byte, entries []entry) []byte {
	for _, e := range entries {
		data = append(data, e.line...)
	}
	return data
}

// append adds all of the entries or none, and syncs them if one is a failure. With none it still shows whether the file can be written.
func (s *store) append(entries []entry) error {
	file, err := os.OpenFile(s.folder.path(FileName), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	size := s.stamps[FileName].size
	if s.reserved < size+reserve/2 && unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, size, reserve) == nil {
		s.reserved = size + reserve
		s.restamp(FileName)
	}
	if len(entries) == 0 {
		return nil
	}
	var data []byte
	if s.torn {
		data = []byte("\n")
	}
	_, err = file.Write(joinLines(data, entries))
	if err != nil {
		_ = file.Truncate(size) // a line that stays is only read twice
	}
	s.torn = err != nil
	s.restamp(FileName)
	if err == nil && slices.ContainsFunc(entries, entry.mayBeFailure) {
		_ = s.sync(file) // the lines can be read, and writing them again would not help
	}
	return err
}
