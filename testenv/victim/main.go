// Victim is a process for tests to supervise and for the kernel to kill. It takes
// its arguments as steps, and then waits for ever. It needs no C library, and
// only fork and script need a shell, so it also runs in the test VM.
//
//	await=FILE   wait for the file to exist, and remove it
//	touch=FILE   create the file
//	print=FILE   copy the file to stdout
//	sleep=MS     wait that long
//	hold=MIB     take that much memory, and keep it
//	map=MIB      map that much memory, and never touch it
//	hog          take memory until killed
//	grow=RATE:MIB  take that much at RATE MiB a second, and keep the pace reached in the file "rate"
//	creep        take 10 MiB a second until killed, or less on a slow machine
//	share=MIB    take that much shared memory, as files in a tmpfs do, at 50 MiB a second
//	fill=FILE:MIB  add that much to the file, at 50 MiB a second
//	release      give back all that was taken
//	cache=MIB    fill the page cache through a file in the working folder
//	fork         start processes until the pids limit refuses one, and take no further step
//	tool=A,B     run a victim with those steps as the kernel's first choice, and wait for it
//	command=A,B  run a victim with those steps in a process group of its own, and wait for it
//	worker=A,B   start a victim with those steps, and go on
//	jobs=N,A,B   run N victims with those steps side by side, and wait for them all
//	as=NAME,A,B  run a victim with those steps under that name, and wait for it
//	launch=A,B   run a victim with those steps, and exit 1
//	script=FILE  run that script with sh in a process group of its own, and wait for it
//	thread       end the main thread, and leave the others
//	files        open files until the limit refuses one
//	shell=A,B    run a victim with those steps, and exit as a shell would
//	exit=CODE    exit
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const mebibyte = 1 << 20

var held [][]byte

// The step "thread" must run on the main thread.
func init() { runtime.LockOSThread() }

func main() {
	time.AfterFunc(24*time.Hour, func() { os.Exit(0) })
	for _, step := range os.Args[1:] {
		name, argument, _ := strings.Cut(step, "=")
		take(name, argument)
	}
	select {}
}

func take(step, argument string) {
	number := atoi(argument)
	switch step {
	case "await":
		for os.Remove(argument) != nil {
			time.Sleep(10 * time.Millisecond)
		}
	case "touch":
		must(os.WriteFile(argument, nil, 0o644))
	case "print":
		content, err := os.ReadFile(argument)
		must(err)
		fmt.Print(string(content))
	case "sleep":
		time.Sleep(time.Duration(number) * time.Millisecond)
	case "hold":
		hold(number)
	case "map":
		mapPrivate(number)
	case "hog":
		for {
			hold(8)
		}
	case "grow":
		rate, size, _ := strings.Cut(argument, ":")
		grow(atoi(rate), atoi(size))
	case "creep":
		creep()
	case "share":
		share(number)
	case "fill":
		path, size, _ := strings.Cut(argument, ":")
		fill(path, atoi(size))
	case "release":
		for _, block := range held {
			must(syscall.Munmap(block))
		}
		held = nil
	case "cache":
		fillCache(number)
	case "fork":
		// Go aborts if it needs a thread at the limit, so a shell takes this process's place. Only its subshell ends there.
		must(syscall.Exec("/bin/sh", []string{"sh", "-c", "(while :; do sleep 86400 & done); exec sleep 86400"}, os.Environ()))
	case "prefer":
		must(os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0))
	case "tool":
		wait(start("prefer,"+argument, false))
	case "command":
		wait(start(argument, true))
	case "worker":
		start(argument, false)
	case "jobs":
		count, steps, _ := strings.Cut(argument, ",")
		var jobs []*exec.Cmd
		for range atoi(count) {
			jobs = append(jobs, start(steps, false))
		}
		for _, job := range jobs {
			wait(job)
		}
	case "as":
		name, steps, _ := strings.Cut(argument, ",")
		os.Args[0] = name
		wait(start(steps, false))
	case "launch":
		wait(start(argument, false))
		os.Exit(1)
	case "shell":
		os.Exit(wait(start(argument, false)))
	case "script":
		cmd := exec.Command("sh", argument)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
		must(cmd.Start())
		wait(cmd)
	case "thread":
		_, _, _ = syscall.Syscall(syscall.SYS_EXIT, 0, 0, 0)
	case "files":
		for err := error(nil); err == nil; {
			_, err = syscall.Dup(0)
		}
	case "exit":
		os.Exit(number)
	default:
		log.Fatalf("victim: no step called %q", step)
	}
}

func mapPrivate(mebibytes int) []byte {
	block, err := syscall.Mmap(-1, 0, mebibytes*mebibyte, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	must(err)
	return block
}

func hold(mebibytes int) {
	block := mapPrivate(mebibytes)
	touch(block)
	held = append(held, block)
}

func share(mebibytes int) {
	for range mebibytes {
		block, err := syscall.Mmap(-1, 0, mebibyte, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_SHARED)
		must(err)
		touch(block)
		time.Sleep(20 * time.Millisecond)
	}
}

func fill(path string, mebibytes int) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(err)
	block := make([]byte, mebibyte)
	for range mebibytes {
		_, err := file.Write(block)
		must(err)
		time.Sleep(20 * time.Millisecond)
	}
	must(file.Close())
}

func touch(block []byte) {
	for i := 0; i < len(block); i += os.Getpagesize() {
		block[i] = 1
	}
}

func fillCache(mebibytes int) {
	file, err := os.Create("cache")
	must(err)
	block := make([]byte, mebibyte)
	for range mebibytes {
		_, err := file.Write(block)
		must(err)
		// Pages that are still dirty cannot be reclaimed.
		must(file.Sync())
	}
	must(file.Close())
}

func grow(rate, mebibytes int) {
	file, err := os.Create("rate")
	must(err)
	// Small pages, taken one fault at a time, come at well under 1 GiB a second.
	block := mapPrivate(mebibytes)
	_ = syscall.Madvise(block, syscall.MADV_HUGEPAGE) // a kernel without them is only slower
	began := time.Now()
	for taken := 1; taken <= mebibytes; taken++ {
		touch(block[(taken-1)*mebibyte : taken*mebibyte])
		if ahead := time.Duration(taken)*time.Second/time.Duration(rate) - time.Since(began); ahead > 0 {
			time.Sleep(ahead)
		}
		_, err := file.WriteAt(fmt.Appendf(nil, "%9.0f\n", float64(taken)/time.Since(began).Seconds()), 0)
		must(err)
	}
}

// creep does work like a supervisor's between its steps, so that whatever slows that down slows this too.
func creep() {
	var line [1024]byte
	for {
		hold(1)
		time.Sleep(100 * time.Millisecond)
		for range 100 {
			fd, err := syscall.Open("/proc/self/stat", syscall.O_RDONLY, 0)
			must(err)
			_, _ = syscall.Read(fd, line[:])
			must(syscall.Close(fd))
		}
	}
}

func atoi(text string) int {
	number, _ := strconv.Atoi(text)
	return number
}

// start starts a victim under this one's name. Its steps are parted by commas, and those of its own children by semicolons.
func start(steps string, ownGroup bool) *exec.Cmd {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: os.Args[:1:1], SysProcAttr: &syscall.SysProcAttr{Setpgid: ownGroup}}
	for step := range strings.SplitSeq(steps, ",") {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(step, ";", ","))
	}
	cmd.Stdout = os.Stdout
	must(cmd.Start())
	return cmd
}

func wait(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

func must(err error) {
	if err != nil {
		log.Fatal("victim: ", err)
	}
}
