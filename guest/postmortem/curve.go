package postmortem

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
)

const (
	curveSpan  = 5 * time.Minute
	maxSamples = 40
)

// sample is one reading of the sandbox's memory.
type sample struct {
	At        time.Time `json:"at"`
	UsedBytes int64     `json:"used_bytes"`
}

// curve is the sandbox's memory over time, oldest first.
type curve []sample

// add appends a reading, and keeps the curve within curveSpan and maxSamples.
func (c curve) add(s sample) curve {
	c = slices.DeleteFunc(c, func(old sample) bool { return s.At.Sub(old.At) > curveSpan })
	return append(c, s).compact()
}

// compact drops samples until maxSamples are left. As in Visvalingam's algorithm, it drops those nearest
// to the line between their neighbours, so a peak and the start of a climb stay, however brief.
func (c curve) compact() curve {
	for len(c) > maxSamples {
		lightest := 1
		for i := 2; i < len(c)-1; i++ {
			if c.weight(i) < c.weight(lightest) {
				lightest = i
			}
		}
		c = slices.Delete(c, lightest, lightest+1)
	}
	return c
}

// weight is the area, in byte-seconds, by which the curve would change without sample i.
func (c curve) weight(i int) float64 {
	// Every sample has this much weight, so that a flat stretch loses its samples evenly.
	const floorBytes = 16 << 10
	before, after := c[i-1], c[i+1]
	span, offset := after.At.Sub(before.At).Seconds(), c[i].At.Sub(before.At).Seconds()
	area := float64(c[i].UsedBytes-before.UsedBytes)*span - float64(after.UsedBytes-before.UsedBytes)*offset
	return max(area, -area) + floorBytes*span
}

// before returns the curve as a report holds it, with its times counted back from end.
func (c curve) before(end time.Time) (samples []report.MemorySample) {
	for _, s := range c {
		samples = append(samples, report.MemorySample{BeforeMS: max(end.Sub(s.At).Milliseconds(), 0), UsedBytes: s.UsedBytes})
	}
	return samples
}

// endAtKill ends a curve with the memory in use at a kill. It drops the fall of the last
// second, which was read while the victim was giving its memory back.
func endAtKill(samples []report.MemorySample, usedBytes int64) []report.MemorySample {
	for n := len(samples); n > 1 && samples[n-1].BeforeMS < 1000 && samples[n-1].UsedBytes < samples[n-2].UsedBytes; n-- {
		samples = samples[:n-1]
	}
	return append(samples, report.MemorySample{UsedBytes: usedBytes})
}
