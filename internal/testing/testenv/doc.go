// Package testenv gives tests a simulated machine of their own, and the built files to run on it.
//
// Under Bazel a test needs only this package for the driver and the workload program, and lists
// any tool that it runs in its data. Under plain "go test", build //sim/... with Bazel first.
//
//	m := testenv.NewMachine(t, testenv.Cards("2x4GiB"))
//	p := m.Start(m.Command(testenv.Tool(t, "wrapper"), "--", m.Workload, "alloc=1GiB", "print=ready", "wait"))
//	p.Expect("ready")
//	p.Release()
//	p.Wait()
//	if ooms := m.Record().OOMs(); len(ooms) > 0 { ... }
//
// The driver reads its settings once in a process, so tests reach it through child processes.
// Inside reruns a test in such a child, for code that calls the driver itself.
package testenv
