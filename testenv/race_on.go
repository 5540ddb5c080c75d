//go:build race && !real

package testenv

// racePrograms says whether [Binary] builds with -race. The real tests always get the
// release build, since they measure it, limit its memory and run it with no C library.
const racePrograms = true
