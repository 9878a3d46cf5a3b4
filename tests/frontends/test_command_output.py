"""Where the command's result goes, and what a failure leaves behind."""

import os
import pty
import signal
import stat

import pyarrow as pa

import plans
from command import CommandTest


class Output(CommandTest):
    def terminal(self) -> tuple[int, int]:
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        return ends

    def test_a_failed_run_leaves_nothing_and_changes_nothing(self) -> None:
        self.given(pa.table({"x": pa.arange(200_000, -1, -1)}), plans.inverses(1))
        (self.folder / "old.csv").write_text("kept")
        for name in ["old.csv", "new.parquet"]:
            self.fails(f"run plan --tables . -o {name}", 1, "division by zero")
        self.assertEqual(self.files(), ["old.csv", "plan", "t.parquet"])
        self.assertEqual((self.folder / "old.csv").read_text(), "kept")

    def test_progress_shows_on_a_terminal_and_a_signal_leaves_nothing(self) -> None:
        self.given(plans.numbers(1_000_000), plans.endless())
        for number in [signal.SIGINT, signal.SIGKILL]:
            screen, terminal = self.terminal()
            command = self.start("run plan --tables . -o out.csv", stderr=terminal)
            while b"rows of t (" not in os.read(screen, 1000):
                pass
            command.send_signal(number)
            self.assertEqual(command.wait(), -number)
            self.assertEqual(self.files(), ["plan", "t.parquet"])

    def test_a_terminal_gets_no_binary_format(self) -> None:
        self.given(plans.numbers(1))
        command = self.start("run plan --tables . -f arrow", stdout=self.terminal()[1])
        self.assertIn(b"give --output", command.communicate()[1])
        self.assertEqual(command.returncode, 2)

    def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(self) -> None:
        self.given(plans.numbers(100_000))
        for name in ["table", "csv", "json", "parquet", "arrow", "arrow-stream"]:
            reading, writing = os.pipe()
            os.close(reading)
            command = self.start(f"run plan --tables . -f {name}", stdout=writing)
            os.close(writing)
            self.assertEqual((command.communicate()[1], command.returncode), (b"", 0), name)
            self.fails(f"run plan --tables . -f {name} -o /dev/full", 1, "/dev/full: No space")

    def test_links_and_permissions_are_kept(self) -> None:
        self.given(plans.numbers(1))
        real, link = self.folder / "real", self.folder / "link.csv"
        link.symlink_to("real")
        self.result("-o link.csv")
        self.assertEqual(real.stat().st_mode, (self.folder / "plan").stat().st_mode)
        real.write_text("something longer")
        real.chmod(0o640)
        self.result("-o link.csv")
        self.assertTrue(link.is_symlink())
        self.assertEqual((real.read_text(), stat.S_IMODE(real.stat().st_mode)), ("x\n0\n", 0o640))

    def test_descriptors_and_fifos_are_written_in_place(self) -> None:
        self.given(plans.numbers(1))
        log = self.folder / "log"
        log.write_text("before\n")
        with log.open("a") as appended:
            self.start("run plan --tables . -f csv -o /dev/stdout", stdout=appended).wait()
        self.assertEqual(log.read_text(), "before\nx\n0\n")
        fifo = self.folder / "fifo.csv"
        os.mkfifo(fifo)
        self.start("run plan --tables . -o fifo.csv")
        self.assertEqual(fifo.read_text(), "x\n0\n")
        self.assertTrue(fifo.is_fifo())

    def test_an_input_is_never_overwritten(self) -> None:
        self.given(plans.numbers(1))
        (self.folder / "link").symlink_to("t.parquet")
        for name in ["t.parquet", "link", "./plan"]:
            self.fails(f"run plan --tables . -f csv -o {name}", 2, "would overwrite the input")
