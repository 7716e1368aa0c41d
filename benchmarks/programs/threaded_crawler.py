"""A whole-site crawl by WebCrawler: THREADS SEED"""

import sys

from crawler_project import WebCrawler

if __name__ == "__main__":
    WebCrawler(int(sys.argv[1]), insecure=True).crawl(sys.argv[2])
