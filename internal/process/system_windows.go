package process

import "golang.org/x/sys/windows"

// The system's functions that package windows lacks, or declares in a way that cannot take a Go pointer.
var (
	kernel32            = windows.NewLazySystemDLL("kernel32.dll")
	getProcessMemory    = kernel32.NewProc("K32GetProcessMemoryInfo")
	peekNamedPipe       = kernel32.NewProc("PeekNamedPipe")
	queryJobInformation = kernel32.NewProc("QueryInformationJobObject")
	setJobInformation   = kernel32.NewProc("SetInformationJobObject")
	resumeProcess       = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
)
