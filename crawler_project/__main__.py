from crawler_project.startup import importing

with importing():
    from crawler_project.cli import main

__all__ = ["main"]

if __name__ == "__main__":
    main()
