//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// bench holds the scratch folder and the servers that the sections start.
type bench struct {
	dir     string
	binary  string
	servers []*exec.Cmd
}

func (b *bench) close() {
	for _, s := range b.servers {
		_ = s.Process.Signal(syscall.SIGTERM)
		_ = s.Wait()
	}
	_ = os.RemoveAll(b.dir)
}

func freePort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	check(listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// serve starts a server, and returns its address once it listens on the port.
func (b *bench) serve(port, program string, args ...string) string {
	server := exec.Command(program, args...)
	server.Dir, server.SysProcAttr = b.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	check(server.Start())
	b.servers = append(b.servers, server)
	for range 500 {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			check(conn.Close())
			return "127.0.0.1:" + port
		}
		time.Sleep(10 * time.Millisecond)
	}
	panic(program + " did not start")
}

// outcome is a finished program.
type outcome struct {
	stdout  []byte
	seconds float64
	peakMiB float64
}

func (b *bench) execute(program string, args ...string) outcome {
	// Through time(1): a direct child would inherit this process's peak memory.
	peakFile := filepath.Join(b.dir, "peak")
	command := exec.Command("time", append([]string{"-f", "%M", "-o", peakFile, program}, args...)...)
	command.Dir, command.Stderr = b.dir, os.Stderr
	began := time.Now()
	o := outcome{stdout: must(command.Output())}
	o.seconds = time.Since(began).Seconds()
	must(fmt.Sscan(string(must(os.ReadFile(peakFile))), &o.peakMiB))
	o.peakMiB /= 1024
	return o
}

// program returns the path of ratelimit, which it builds from this checkout.
func (b *bench) program() string {
	if b.binary == "" {
		b.binary = filepath.Join(b.dir, "ratelimit")
		check(exec.Command("go", "build", "-C", "../..", "-o", b.binary, ".").Run())
	}
	return b.binary
}

func (b *bench) ratelimit(args ...string) outcome {
	return b.execute(b.program(), append(args, "--quiet", "--format", "json")...)
}
