package stream

import (
	"bytes"
	"slices"

	"github.com/clawguest/clawguest/internal/jsonscan"
)

// Output that shows no format within this much is that of a plain command.
const (
	maxOpeningLines = 100
	maxOpeningBytes = 1 << 20
)

// reader finds the format of one process's output, and passes its lines to that format's decoder.
type reader struct {
	// expected says that the output is a stream, however it begins.
	expected bool
	// candidates has an entry for each format. Once one is chosen, it has only that one.
	candidates []*candidate
	chosen     *candidate
	// openingLines and openingBytes count the output that has shown no format, unless it is expected to.
	openingLines, openingBytes int
}

// candidate reads the output as one format. A line may be too long to keep and read again, so
// each candidate has its own splitters, and all read a line as it arrives.
type candidate struct {
	reader  *reader
	threads *Threads
	format  Format
	decoder Decoder
	// These are the decoder, or nil if it is no such thing.
	skimmer     Skimmer
	logReader   LogReader
	inputReader InputReader

	stdin, stdout, stderr splitter
	// Each scanner is made for the first line that needs it, since most plain commands have none.
	scanner, inputScanner *jsonscan.Scanner
	// inputForeign says that stdin has shown itself not to be of this format.
	inputForeign bool
}

func newReader(formats []Format, threads *Threads, expected bool) *reader {
	r := &reader{expected: expected}
	for _, format := range formats {
		c := &candidate{reader: r, threads: threads, format: format, decoder: format.NewDecoder(threads)}
		c.skimmer, _ = c.decoder.(Skimmer)
		c.logReader, _ = c.decoder.(LogReader)
		c.inputReader, _ = c.decoder.(InputReader)
		c.stdin.handle, c.stdout.handle, c.stderr.handle = c.readInput, c.readLine, c.readLog
		r.candidates = append(r.candidates, c)
	}
	return r
}

// recognised reports whether the format is known.
func (r *reader) recognised() bool { return r.chosen != nil }

// gaveUp reports whether the output is that of a plain command.
func (r *reader) gaveUp() bool {
	return r.chosen == nil && !r.expected && (r.openingLines >= maxOpeningLines || r.openingBytes > maxOpeningBytes)
}

func (r *reader) writeStdout(p []byte) {
	// The candidates get one line at a time, so that the earliest line decides, however the output is cut up.
	for len(p) > 0 && r.chosen == nil && !r.gaveUp() {
		piece := p
		if end := bytes.IndexByte(p, '\n'); end >= 0 {
			piece = p[:end+1]
		}
		p = p[len(piece):]
		r.offer(piece)
	}
	if r.chosen != nil && len(p) > 0 {
		r.chosen.stdout.write(p)
	}
	if r.gaveUp() {
		r.close()
	}
}

// offer gives every candidate a line or a part of one, and drops the others if one recognises it.
func (r *reader) offer(piece []byte) {
	for _, c := range r.candidates {
		c.stdout.write(piece)
	}
	if r.chosen != nil {
		r.dropOthers()
	} else if !r.expected {
		r.openingBytes += len(piece)
		r.openingLines += bytes.Count(piece, []byte("\n"))
	}
}

func (r *reader) dropOthers() {
	r.candidates = slices.DeleteFunc(r.candidates, func(c *candidate) bool {
		if c.rejected() {
			c.close()
		}
		return c.rejected()
	})
}

func (r *reader) writeStderr(p []byte) {
	for _, c := range r.candidates {
		if c.logReader != nil {
			c.stderr.write(p)
		}
	}
}

// close reads last lines that have no newline, and frees the buffers. More output may follow.
func (r *reader) close() {
	for _, c := range r.candidates {
		c.close()
	}
	r.dropOthers()
}

func (c *candidate) close() {
	c.stdin.close()
	c.stdout.close()
	c.stderr.close()
	c.scanner, c.inputScanner = nil, nil
}

// rejected reports whether the output has turned out to be of another format.
func (c *candidate) rejected() bool { return c.reader.chosen != nil && c.reader.chosen != c }

// readLine reads a line of stdout. One that is no event of the format is passed over.
func (c *candidate) readLine(l *line) {
	chosen := c.reader.chosen == c
	if chosen && c.skimmer != nil && c.skimmer.Skim(l.start) {
		return
	}
	if !bytes.HasPrefix(bytes.TrimLeft(l.start, " \t\r"), []byte("{")) {
		c.readLog(l)
		return
	}
	if c.scanner == nil {
		c.scanner = new(jsonscan.Scanner)
	}
	c.scanner.Reset(l)
	c.decoder.Decode(c.scanner)
	err := c.scanner.Finish()
	switch {
	case err != nil, c.rejected():
	case chosen:
		c.decoder.Apply()
	case c.decoder.Recognise(c.reader.expected):
		c.reader.chosen = c
		c.decoder.Apply()
		// Even if the event does not name the program, it shows that the agent is a stream.
		c.threads.Identify(Identity{})
	}
}

func (c *candidate) readLog(l *line) {
	if c.logReader != nil && !c.rejected() {
		c.logReader.ReadLog(l.start[:min(len(l.start), MaxText)])
	}
}
