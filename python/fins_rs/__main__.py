from _fins_command import run

run()
