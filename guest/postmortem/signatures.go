package postmortem

import (
	"bytes"
	"slices"
)

// signature is a known pattern in an agent's last output. Only its name goes in a report.
type signature struct {
	name, meaning string
	// texts are alternatives: any one of them is a match.
	texts []string
}

// signatures lists specific causes first, and then the general ways in which a runtime reports an error.
var signatures = []signature{
	{"disk_full", "a disk or a quota was full", []string{"ENOSPC: no space", "No space left on device", "no space left on device", "EDQUOT", "Disk quota exceeded", "SQLITE_FULL", "database or disk is full"}},
	{"read_only_disk", "a file system was read-only", []string{"EROFS", "Read-only file system", "read-only file system"}},
	{"permission_denied", "a file or a port was closed to this user", []string{"EACCES", "EPERM", "Permission denied", "permission denied"}},
	{"out_of_memory", "an allocation of memory failed", []string{"heap out of memory", "ENOMEM", "Cannot allocate memory", "MemoryError", "std::bad_alloc", "runtime: out of memory", "memory allocation of "}},
	{"too_many_files", "there were no file descriptors or watches left", []string{"EMFILE", "Too many open files", "too many open files", "number of file watchers reached"}},
	{"too_many_processes", "a process or a thread could not be started", []string{"fork: retry", "Cannot fork", "can't start new thread", "pthread_create", "failed to create new OS thread"}},
	{"missing_module", "a module or a package was not found", []string{"Cannot find module", "Cannot find package", "MODULE_NOT_FOUND", "ModuleNotFoundError"}},
	{"missing_library", "a shared library was missing, or built for another system", []string{"error while loading shared libraries", "ERR_DLOPEN_FAILED", "GLIBC_", "Exec format error"}},
	{"missing_command", "a command was not found", []string{"command not found", ": not found\n"}},
	{"plugin_install_failed", "a plugin could not be installed", []string{"Failed to install missing configured plugin", "Plugin install failed", "npm install failed"}},
	{"config_invalid", "a config was refused", []string{"Config invalid", "Invalid config", "Error loading config"}},
	{"port_in_use", "a port was taken", []string{"EADDRINUSE", "Address already in use", "address already in use"}},
	{"database_damaged", "a database was damaged or locked", []string{"SQLITE_CORRUPT", "database disk image is malformed", "database is locked"}},
	{"dns_failed", "a host name could not be resolved", []string{"ENOTFOUND", "EAI_AGAIN", "Could not resolve host", "failure in name resolution"}},
	{"connection_failed", "a connection was refused, cut or timed out", []string{"ECONNREFUSED", "ECONNRESET", "ETIMEDOUT", "ENETUNREACH", "Connection refused"}},
	{"certificate_refused", "a TLS certificate was not trusted", []string{"self-signed certificate", "unable to get local issuer certificate", "unable to verify the first certificate", "certificate has expired", "CERTIFICATE_VERIFY_FAILED"}},
	{"stack_overflow", "the stack overflowed", []string{"Maximum call stack size exceeded", "RecursionError", "stack overflow"}},
	{"unhandled_rejection", "a promise was rejected, and nothing handled it", []string{"Unhandled promise rejection", "UnhandledPromiseRejection"}},
	// Node ends its report of an uncaught exception with its version, on a line of its own.
	{"uncaught_exception", "an exception was not caught", []string{"Uncaught exception", "Uncaught Exception", "triggerUncaughtException", "\nNode.js v", "Traceback (most recent call last)", "Exception in thread "}},
	{"panic", "a Go or Rust program panicked", []string{"\npanic: ", " panicked at "}},
}

// findSignatures returns the names of the signatures that match the end of an agent's output.
func findSignatures(output []byte) (names []string) {
	// The leading newline lets a text match the start of the first line.
	own := append(make([]byte, 0, len(output)+1), '\n')
	for line := range bytes.Lines(output) {
		if !mayQuote(line) {
			own = append(own, line...)
		}
	}
	found := func(text string) bool { return bytes.Contains(own, []byte(text)) }
	for _, s := range signatures {
		if slices.ContainsFunc(s.texts, found) {
			names = append(names, s.name)
		}
	}
	return names
}

// mayQuote reports whether a line may only repeat an error that was not the agent's. A JSON event
// holds the output of tools, and a very long line is a piece of such an event, or minified source.
func mayQuote(line []byte) bool {
	const longLine = 2 << 10
	key, _, _ := bytes.Cut(line, []byte(":"))
	return len(line) > longLine || slices.Contains([]string{`{"type"`, `{"method"`, `{"jsonrpc"`, `{"id"`}, string(key))
}
