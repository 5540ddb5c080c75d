// Victim is a process for tests to supervise and for the kernel to kill. It takes
// its arguments as steps, and then waits for ever. It needs no shell or C library,
// so it also runs in the test VM.
//
//	await=FILE   wait for the file to exist, and remove it
//	touch=FILE   create the file
//	hold=MIB     take that much memory, and keep it
//	hog          take memory until killed
//	release      give back all that was taken
//	cache=MIB    fill the page cache through a file in the working folder
//	fork         start processes until the pids limit refuses one
//	tool=A,B     run a victim with those steps as the kernel's first choice, and wait for it
//	shell=A,B    run a victim with those steps, and exit as a shell would
//	exit=CODE    exit
package main

import (
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const mebibyte = 1 << 20

var held [][]byte

func main() {
	for _, step := range os.Args[1:] {
		name, argument, _ := strings.Cut(step, "=")
		take(name, argument)
	}
	time.Sleep(24 * time.Hour)
}

func take(step, argument string) {
	number, _ := strconv.Atoi(argument)
	switch step {
	case "await":
		for os.Remove(argument) != nil {
			time.Sleep(2 * time.Millisecond)
		}
	case "touch":
		must(os.WriteFile(argument, nil, 0o644))
	case "hold":
		hold(number)
	case "hog":
		for {
			hold(8)
		}
	case "release":
		for _, block := range held {
			must(syscall.Munmap(block))
		}
		held = nil
	case "cache":
		fillCache(number)
	case "fork":
		for exec.Command("sleep", "86400").Start() == nil { //nolint:revive // the condition does the work
		}
	case "prefer":
		must(os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0))
	case "tool":
		child("prefer," + argument)
	case "shell":
		os.Exit(child(argument))
	case "exit":
		os.Exit(number)
	default:
		log.Fatalf("victim: no step called %q", step)
	}
}

func hold(mebibytes int) {
	block, err := syscall.Mmap(-1, 0, mebibytes*mebibyte, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	must(err)
	for i := 0; i < len(block); i += os.Getpagesize() {
		block[i] = 1
	}
	held = append(held, block)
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

func child(steps string) int {
	cmd := exec.Command("/proc/self/exe", strings.Split(steps, ",")...)
	must(cmd.Start())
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
