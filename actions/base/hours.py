"""A stretch of each day, such as 23:00-07:00."""

import re
from dataclasses import dataclass
from datetime import time

RANGE = re.compile(r"\s*(\d\d?):(\d\d)\s*[-–—]\s*(\d\d?):(\d\d)\s*")


@dataclass(frozen=True, slots=True)
class Hours:
    start: time
    end: time

    @classmethod
    def parse(cls, written: object) -> "Hours":
        if found := RANGE.fullmatch(str(written)):
            hour, minute, end_hour, end_minute = map(int, found.groups())
            end_hour = 0 if (end_hour, end_minute) == (24, 0) else end_hour
            if max(hour, end_hour) < 24 and max(minute, end_minute) < 60:
                hours = cls(time(hour, minute), time(end_hour, end_minute))
                if hours.start != hours.end or found[3] == "24":
                    return hours
        raise ValueError('not a range of two different times: write one such as "23:00-07:00"')

    def __contains__(self, moment: time) -> bool:
        if self.start < self.end:
            return self.start <= moment < self.end
        return moment >= self.start or moment < self.end
